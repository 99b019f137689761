package io.tiermem.examples;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.TierMem;
import io.tiermem.api.Device;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Profile;
import java.lang.foreign.MemorySegment;
import java.time.Duration;

/** Two emulated GPUs take turns to double a number. Each lease finds what the last writer left, with no copy in sight. */
public final class TwoDevices {
    private TwoDevices() {}

    public static void main(String[] args) {
        EmulatedMachine machine = EmulatedMachine.builder()
                .gpus(2, Profile.H100_HBM)
                .peerLink(Profile.NVLINK_4)
                .build();
        try (var memory = TierMem.builder().backend(machine).hbm("64MiB").build();
                Region number = memory.allocate(Long.BYTES)) {
            try (Lease lease = memory.lease(number.forWrite()).confine()) {
                lease.segment().set(JAVA_LONG, 0, 1);
            }
            for (int turn = 0; turn < 10; turn++) {
                Device gpu = memory.devices().get(turn % 2);
                try (Lease lease = gpu.lease(number.forWrite())) {
                    machine.run(gpu.ordinal(), Duration.ofMillis(1), device -> {
                        MemorySegment bytes = device.write(lease.address(), Long.BYTES);
                        bytes.set(JAVA_LONG, 0, 2 * bytes.get(JAVA_LONG, 0));
                    });
                }
            }
            try (Lease lease = memory.lease(number).confine()) {
                System.out.println("the host reads " + lease.segment().get(JAVA_LONG, 0));
            }
        }
    }
}
