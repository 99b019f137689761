package io.tiermem.shim.cuda;

/** The driver's functions in use. A suffix matters: the driver also exports old versions under the plain names. */
enum Call {
    INIT("cuInit", 1),
    ERROR_NAME("cuGetErrorName", 2),
    DEVICE_COUNT("cuDeviceGetCount", 1),
    DEVICE_GET("cuDeviceGet", 2),
    DEVICE_NAME("cuDeviceGetName", 3),
    DEVICE_ATTRIBUTE("cuDeviceGetAttribute", 3),
    DEVICE_MEMORY("cuDeviceTotalMem_v2", 2),
    CAN_ACCESS_PEER("cuDeviceCanAccessPeer", 3),
    CONTEXT_RETAIN("cuDevicePrimaryCtxRetain", 2),
    CONTEXT_RELEASE("cuDevicePrimaryCtxRelease_v2", 1),
    CONTEXT_PUSH("cuCtxPushCurrent_v2", 1),
    CONTEXT_POP("cuCtxPopCurrent_v2", 1),
    CAPTURE_MODE("cuThreadExchangeStreamCaptureMode", 1),
    MEMORY_INFO("cuMemGetInfo_v2", 2),
    GRANULARITY("cuMemGetAllocationGranularity", 3),
    ADDRESS_RESERVE("cuMemAddressReserve", 5),
    ADDRESS_FREE("cuMemAddressFree", 2),
    CREATE("cuMemCreate", 4),
    RELEASE("cuMemRelease", 1),
    MAP("cuMemMap", 5),
    UNMAP("cuMemUnmap", 2),
    SET_ACCESS("cuMemSetAccess", 4),
    REGISTER("cuMemHostRegister_v2", 3),
    UNREGISTER("cuMemHostUnregister", 1),
    STREAM_CREATE("cuStreamCreateWithPriority", 3),
    STREAM_WAIT("cuStreamSynchronize", 1),
    STREAM_DESTROY("cuStreamDestroy_v2", 1),
    EVENT_CREATE("cuEventCreate", 2),
    EVENT_RECORD("cuEventRecord", 2),
    EVENT_WAIT("cuEventSynchronize", 1),
    EVENT_DESTROY("cuEventDestroy_v2", 1),
    UPLOAD("cuMemcpyHtoDAsync_v2", 4),
    DOWNLOAD("cuMemcpyDtoHAsync_v2", 4),
    COPY("cuMemcpyAsync", 4),
    SET("cuMemsetD8Async", 4),
    BATCH("cuMemcpyBatchAsync_v2", 8, true),
    // The rest serve the self-test.
    ALLOCATE("cuMemAlloc_v2", 2),
    FREE("cuMemFree_v2", 1),
    HOST_ALLOCATE("cuMemHostAlloc", 3),
    HOST_FREE("cuMemFreeHost", 1),
    PLAIN_COPY("cuMemcpy", 3),
    DRIVER_VERSION("cuDriverGetVersion", 1),
    MANAGED_ALLOCATE("cuMemAllocManaged", 3),
    // These two take a CUmemLocation by value, which travels as one word: its type, and its id in the upper half.
    PREFETCH("cuMemPrefetchAsync_v2", 5, true),
    ADVISE("cuMemAdvise_v2", 4, true),
    MODULE_LOAD("cuModuleLoadData", 2),
    MODULE_FUNCTION("cuModuleGetFunction", 3),
    MODULE_UNLOAD("cuModuleUnload", 1),
    LAUNCH("cuLaunchKernel", 11);

    final String symbol;
    final int arity;
    /** Whether older drivers lack it, which {@link Driver#has} tells. */
    final boolean optional;

    Call(String symbol, int arity) {
        this(symbol, arity, false);
    }

    Call(String symbol, int arity, boolean optional) {
        this.symbol = symbol;
        this.arity = arity;
        this.optional = optional;
    }
}
