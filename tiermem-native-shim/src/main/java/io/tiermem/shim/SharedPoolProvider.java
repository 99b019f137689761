package io.tiermem.shim;

import io.tiermem.api.extension.Pool;

/** Opens pools in shared memory: {@code shm:}, {@code file:} and {@code dax:}. */
public final class SharedPoolProvider implements Pool.Provider {
    /** For {@link java.util.ServiceLoader}. */
    public SharedPoolProvider() {}

    @Override
    public boolean serves(String scheme) {
        return PoolUri.SCHEMES.contains(scheme);
    }

    @Override
    public Pool open(String uri, long blockBytes) {
        var _ = Abi.host();
        Libc.requireAccess();
        return new SharedPool(PoolUri.parse(uri), blockBytes);
    }
}
