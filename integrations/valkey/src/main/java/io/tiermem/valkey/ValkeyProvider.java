package io.tiermem.valkey;

import io.tiermem.api.extension.Pool;

/** Opens pools on Valkey or Redis. It is public only for {@link java.util.ServiceLoader}. */
public final class ValkeyProvider implements Pool.Provider {
    /** For {@link java.util.ServiceLoader}. */
    public ValkeyProvider() {}

    @Override
    public boolean serves(String scheme) {
        return Address.SCHEMES.contains(scheme);
    }

    @Override
    public Pool open(String uri, long blockBytes) {
        return new ValkeyPool(Address.parse(uri, System::getenv), new Format(blockBytes));
    }
}
