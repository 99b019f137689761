/* Devices, contexts, and the controls that tests use. */
#include "double.h"

#include <stdio.h>

#define DEPTH 8

#define INITIALISE(name, initial) .name = initial,
struct state state = {FIELDS(INITIALISE)};
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static struct CUctx_st contexts[GPUS] = {{.device = 0}, {.device = 1}, {.device = 2}};
static __thread CUcontext stack[DEPTH];
static __thread int depth;
static __thread CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
static bool started;
static char violation[256], failing[64];
static CUresult failure;

static struct {
    const char *function;
    long calls;
} counters[128];

static void count_call(const char *function) {
    int at = 0;
    while (counters[at].function && counters[at].function != function) at++;
    counters[at].function = function, counters[at].calls++;
}

long double_calls(const char *function) {
    LOCKED;
    long calls = 0;
    for (int at = 0; counters[at].function; at++)
        if (!*function || !strcmp(counters[at].function, function)) calls += counters[at].calls;
    return calls;
}

static long *field(const char *wanted) {
#define FIND(name, initial) if (!strcmp(wanted, #name)) return &state.name;
    FIELDS(FIND)
    abort();
}

void double_set(const char *name, long value) {
    LOCKED;
    *field(name) = value;
    pthread_cond_broadcast(&changed);
}

long double_get(const char *name) {
    LOCKED;
    if (!strcmp(name, "capture_mode")) return capture_mode;
    return strcmp(name, "depth") ? *field(name) : depth;
}

void double_fail(const char *function, int result) {
    LOCKED;
    snprintf(failing, sizeof failing, "%s", function);
    failure = result;
}

const char *double_violation(void) { return violation; }

CUresult violate(CUresult result, const char *function, const char *rule) {
    if (!*violation) {
        snprintf(violation, sizeof violation, "%s requires %s", function, rule);
        fprintf(stderr, "libcuda double: %s\n", violation);
    }
    return result;
}

int current_device(void) { return stack[depth - 1]->device; }

void note_cufile_buffers(void) {
    state.cufile_contexts += !stack[depth - 1]->has_cufile_buffers;
    stack[depth - 1]->has_cufile_buffers = true;
}

bool peers(int a, int b) { return a + b == 1; }

CUresult admit(const char *function, bool needs_context) {
    count_call(function);
    if (!started) return violate(CUDA_ERROR_NOT_INITIALIZED, function, "cuInit");
    if (needs_context && (!depth || !stack[depth - 1]->users))
        return violate(CUDA_ERROR_INVALID_CONTEXT, function, "a live context on this thread");
    if (needs_context && state.capturing && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
        return violate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, function, "another capture mode during a global capture");
    if (needs_context && state.lost >> current_device() & 1) return CUDA_ERROR_ILLEGAL_ADDRESS;
    if (strcmp(function, failing)) return CUDA_SUCCESS;
    *failing = 0;
    return failure;
}

CUresult cuInit(unsigned flags) {
    LOCKED;
    REQUIRE(flags == 0);
    if (!state.devices) return CUDA_ERROR_NO_DEVICE;
    started = true;
    return admit(__func__, false);
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(constant) case constant: *name = #constant; return CUDA_SUCCESS;
    switch (error) {
        NAME(CUDA_ERROR_INVALID_VALUE)
        NAME(CUDA_ERROR_OUT_OF_MEMORY)
        NAME(CUDA_ERROR_INVALID_CONTEXT)
        NAME(CUDA_ERROR_ILLEGAL_ADDRESS)
        NAME(CUDA_ERROR_NOT_SUPPORTED)
        NAME(CUDA_ERROR_UNKNOWN)
    default:
        *name = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

static bool exists(CUdevice device) { return device >= 0 && device < state.devices; }

CUresult cuDeviceGetCount(int *count) {
    ENTER;
    *count = state.devices;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER;
    REQUIRE(exists(ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    ENTER;
    REQUIRE(exists(device));
    snprintf(name, length, "Test double %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    ENTER;
    REQUIRE(exists(device));
    if (attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED || attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) {
        *value = attribute != CU_DEVICE_ATTRIBUTE_INTEGRATED;
    } else if (attribute == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) {
        *value = state.rdma;
    } else {
        REQUIRE(attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
        *value = state.vmm;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    ENTER;
    REQUIRE(exists(device));
    *bytes = state.memory;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    ENTER;
    REQUIRE(exists(device) && exists(peer));
    *can = peers(device, peer);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER;
    REQUIRE(exists(device));
    *context = &contexts[device];
    contexts[device].users++, state.contexts++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    ENTER;
    REQUIRE(exists(device) && contexts[device].users > 0);
    REQUIRE(contexts[device].users > 1 || !contexts[device].has_cufile_buffers);
    contexts[device].users--, state.contexts--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTER;
    REQUIRE(context >= contexts && context < contexts + GPUS && context->users > 0 && depth < DEPTH);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    ENTER;
    REQUIRE(*mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    ENTER;
    REQUIRE(depth > 0);
    *context = stack[--depth];
    return CUDA_SUCCESS;
}
