package io.tiermem.sim;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Place;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.sim.internal.Emulator;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

/** A machine with every tier, driven as the core drives it. */
final class Rig {
    static final int PAGE = 4096;
    /** What any job takes, in microseconds. */
    static final long JOB = 10;

    final EmulatedMachine machine;
    final Platform platform;
    final Drive drive;

    Rig(EmulatedMachine.Builder builder) {
        machine = builder.build();
        platform = ((Machine) machine).open(new Settings(true, -1, null, List.of(Path.of("scratch")), List.of()));
        drive = platform.drives().getFirst();
    }

    /** Returns a profile without latency that moves a page in some microseconds. */
    static Profile taking(int micros) {
        return Profile.of("test", PAGE * 1e6 / micros, Duration.ZERO).withCapacity(1000 * PAGE);
    }

    /** Returns hardware with round figures. */
    static EmulatedMachine.Builder round() {
        return Emulator.builder(PAGE)
                .gpus(2, taking(1))
                .dram(taking(2))
                .cxl(taking(50))
                .hostLink(taking(100))
                .nvme(taking(1000))
                .mapping(Duration.ZERO, Duration.ZERO)
                .allocation(Duration.ZERO, Duration.ZERO)
                .copyCall(Duration.ZERO);
    }

    DeviceStore gpu(int ordinal) {
        return platform.devices().get(ordinal);
    }

    /** Starts transfers. The list will hold the microseconds after which each one ended. */
    List<Long> start(int count, Place from, Place to, boolean demand) {
        List<Long> ends = new ArrayList<>();
        long start = platform.nanoTime();
        for (int i = 0; i < count; i++) {
            platform.submit(from, to, demand, () -> ends.add(Math.round((platform.nanoTime() - start) / 1e3)));
        }
        return ends;
    }

    List<Long> time(int count, Place from, Place to) {
        List<Long> ends = start(count, from, to, true);
        machine.advance(Duration.ofSeconds(1));
        return ends;
    }

    static void assertFails(ThrowingCallable call, Reason reason, String words) {
        assertThatThrownBy(call)
                .hasMessageContaining(words)
                .matches(e -> e instanceof TierMemException failure && failure.reason() == reason, reason.name());
    }
}
