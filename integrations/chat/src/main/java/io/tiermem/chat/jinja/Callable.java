package io.tiermem.chat.jinja;

/** A function, a macro, or a method with its owner. */
interface Callable {
    Object call(Arguments arguments);
}
