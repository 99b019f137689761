/** Tells Java Flight Recorder what the runtime does. */
package io.tiermem.core.events;
