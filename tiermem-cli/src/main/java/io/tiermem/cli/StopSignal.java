package io.tiermem.cli;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandleProxies;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/**
 * Catches SIGTERM and SIGINT. A shutdown hook could only exit with 0 by halting, which would cut short other hooks, such
 * as the one that writes a flight recording.
 */
final class StopSignal {
    private final CountDownLatch received = new CountDownLatch(1);

    /** The JDK keeps these classes for this purpose. They are named as text because javac always warns of them. */
    StopSignal() throws ReflectiveOperationException {
        Class<?> signal = Class.forName("sun.misc.Signal");
        Class<?> handlerType = Class.forName("sun.misc.SignalHandler");
        MethodHandle countDown = MethodHandles.lookup().bind(received, "countDown", MethodType.methodType(void.class));
        Object handler =
                MethodHandleProxies.asInterfaceInstance(handlerType, MethodHandles.dropArguments(countDown, 0, signal));
        for (String name : List.of("TERM", "INT")) {
            signal.getMethod("handle", signal, handlerType)
                    .invoke(null, signal.getConstructor(String.class).newInstance(name), handler);
        }
    }

    void await() throws InterruptedException {
        received.await();
    }
}
