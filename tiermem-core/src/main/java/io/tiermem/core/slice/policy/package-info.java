/** Forecasts which slices will be used again. It is pure, so traces can be replayed through it. */
package io.tiermem.core.slice.policy;
