package io.tiermem;

import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.core.sync.Monitor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiFunction;
import java.util.function.Function;

/**
 * Wraps a machine so that a test can step in before any call of its platform or of its spaces. It also fails any call
 * that may reach the kernel while the core holds a lock.
 */
final class Faults implements Machine {
    private static final Set<String> FIT_FOR_A_LOCK = Set.of(
            "nanoTime",
            "currentTimeMillis",
            "pageSize",
            "byteSize",
            "tier",
            "name",
            "devices",
            "ordinal",
            "reaches",
            "capacity",
            "readsAtOnce",
            "emulated",
            "equals",
            "hashCode",
            "toString");

    private final Machine machine;
    private boolean stores;
    private boolean devices;
    private final Map<String, BiFunction<Object, Object[], Object>> hooks = new ConcurrentHashMap<>();

    private final Map<Object, Object> targets = Collections.synchronizedMap(new IdentityHashMap<>());

    Faults(Machine machine) {
        this.machine = machine;
    }

    /** Runs a hook before each call of a method. If it returns a value, that is the result and the call is skipped. */
    void before(String method, Function<Object[], Object> hook) {
        before(method, (_, arguments) -> hook.apply(arguments));
    }

    /** As above, for a hook that also gets the object that is called. */
    void before(String method, BiFunction<Object, Object[], Object> hook) {
        hooks.put(method, hook);
    }

    /** Lets hooks step in before the calls of frame stores too. */
    void wrapStores() {
        stores = true;
    }

    /** Lets hooks step in before the calls of devices and their spaces too. */
    void wrapDevices() {
        devices = true;
    }

    void failNext(String method, int times, RuntimeException failure) {
        var left = new AtomicInteger(times);
        before(method, _ -> {
            if (left.getAndDecrement() > 0) {
                throw failure;
            }
            return null;
        });
    }

    void clear() {
        hooks.clear();
    }

    @Override
    public Platform open(Settings settings) {
        return (Platform) wrap(Platform.class, machine.open(settings));
    }

    private Object wrap(Class<?> type, Object target) {
        Object proxy = Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (_, method, arguments) -> {
            if (Monitor.anyHeld() && !FIT_FOR_A_LOCK.contains(method.getName())) {
                throw new AssertionError(method + " was called under a lock");
            }
            Object instead =
                    hooks.getOrDefault(method.getName(), (_, _) -> null).apply(target, arguments);
            if (instead != null) {
                return instead;
            }
            try {
                if (arguments != null) {
                    Arrays.setAll(arguments, i -> targets.getOrDefault(arguments[i], arguments[i]));
                }
                Object result = method.invoke(target, arguments);
                if (stores && result instanceof FrameStore) {
                    return wrap(FrameStore.class, result);
                } else if (result instanceof Folder || result instanceof Folder.File) {
                    return wrap(method.getReturnType(), result);
                } else if (devices && method.getName().equals("devices")) {
                    return ((List<?>) result)
                            .stream().map(gpu -> wrap(DeviceStore.class, gpu)).toList();
                } else if (method.getName().equals("drives")) {
                    return ((List<?>) result)
                            .stream().map(drive -> wrap(Drive.class, drive)).toList();
                }
                return result != null && method.getReturnType().getSimpleName().endsWith("Space")
                        ? wrap(method.getReturnType(), result)
                        : result;
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        });
        targets.put(proxy, target);
        return proxy;
    }
}
