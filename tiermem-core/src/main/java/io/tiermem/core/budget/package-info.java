/** Ledgers: what each tier, quota and drive allows, and what has been spent. The runtime's lock guards them. */
package io.tiermem.core.budget;
