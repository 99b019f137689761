package io.tiermem.inference.internal;

/**
 * Who may read the cached state of some tokens.
 *
 * @param tenant owns all that is not public
 * @param publicTokens how many of the first tokens the operator has declared public, so that all tenants share them
 */
public record Audience(String tenant, int publicTokens) {}
