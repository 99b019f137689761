/**
 * Wires the other packages into a runtime, and implements the API on them. docs/architecture.md gives their layers.
 */
package io.tiermem.core;
