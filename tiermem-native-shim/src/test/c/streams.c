/* Streams, events, and the work that they order: copies, fills and the self-test's kernel. */
#include "double.h"

struct work {
    struct work *next;
    enum { COPY, SET, PATTERN } kind;
    CUdeviceptr to, from; /* For PATTERN, from is the counter of wrong words. */
    size_t size;
    uint64_t value;
};

struct CUstream_st {
    struct CUstream_st *next;
    int gpu, priority;
    bool destroyed;
    struct work *first;
    long queued, done;
};

struct CUevent_st {
    int gpu;
    bool destroyed;
    CUstream stream;
    long mark;
};

struct CUmod_st {
    int gpu;
    bool has_kernel;
};

/* Streams and events are never freed, so that a use after destruction is seen. */
static struct CUstream_st defaults[GPUS] = {{.next = defaults + 1}, {.next = defaults + 2, .gpu = 1}, {.gpu = 2}};
static CUstream streams = defaults;

static CUstream or_default(CUstream stream) { return stream ? stream : &defaults[current_device()]; }

#define OURS(object) (!(object)->destroyed && (object)->gpu == current_device())

static bool overlap(uintptr_t a, size_t a_size, uintptr_t b, size_t b_size) { return a < b + b_size && b < a + a_size; }

bool in_flight(uintptr_t address, size_t size) {
    for (CUstream stream = streams; stream; stream = stream->next)
        for (struct work *work = stream->first; work; work = work->next)
            if (!(state.lost >> stream->gpu & 1) &&
                (overlap(address, size, work->to, work->size) ||
                 (work->kind == COPY && overlap(address, size, work->from, work->size))))
                return true;
    return false;
}

/* Returns the bytes at an address of either side, and cuts a size down to those that are contiguous. */
static char *reach(CUdeviceptr address, int gpu, size_t *size) {
    if (!is_device_address(address)) return pin_is_stale(address, *size) ? NULL : (char *)address;
    size_t available = 0;
    char *bytes = device_bytes(address, gpu, &available);
    if (available < *size) *size = available;
    return bytes;
}

static bool pattern(uint64_t *words, size_t count, uint64_t first, CUdeviceptr counter, int gpu) {
    size_t size = sizeof(uint64_t);
    uint64_t *wrong = counter ? (uint64_t *)device_bytes(counter, gpu, &size) : NULL;
    for (size_t i = 0; i < count; i++) {
        uint64_t expected = (first + i) * 0x9E3779B97F4A7C15;
        if (wrong) *wrong += words[i] != expected;
        if (!counter) words[i] = expected;
    }
    return wrong || !counter;
}

static bool perform(struct work *work, int gpu) {
    for (size_t at = 0, size; at < work->size; at += size) {
        size = work->size - at;
        char *to = reach(work->to + at, gpu, &size);
        char *from = work->kind == COPY ? reach(work->from + at, gpu, &size) : to;
        if (!to || !from) return false;
        if (work->kind == SET) memset(to, work->value, size);
        if (work->kind == COPY) memcpy(to, from, size);
        if (work->kind == COPY && state.corrupt && size > sizeof(uint64_t)) to[size / 2] ^= 1;
        if (work->kind == PATTERN && !pattern((uint64_t *)to, size / 8, work->value + at / 8, work->from, gpu))
            return false;
    }
    return true;
}

static CUresult finish(CUstream stream, long mark) {
    state.stalled++;
    while (state.stall && stream->priority == 0 && stream->done < mark) pthread_cond_wait(&changed, &lock);
    state.stalled--;
    while (stream->done < mark && !(state.lost >> stream->gpu & 1)) {
        struct work *work = stream->first;
        if (!perform(work, stream->gpu)) {
            violate(CUDA_SUCCESS, "work on a stream", "mapped, accessible memory and no stale pin");
            state.lost |= 1 << stream->gpu;
        }
        stream->first = work->next, stream->done++;
        free(work);
    }
    return state.lost >> stream->gpu & 1 ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static CUresult enqueue(CUstream stream, struct work work) {
    stream = or_default(stream);
    REQUIRE(OURS(stream));
    struct work **last = &stream->first;
    while (*last) last = &(*last)->next;
    *last = memcpy(malloc(sizeof work), &work, sizeof work);
    stream->queued++;
    return CUDA_SUCCESS;
}

static CUresult drain(CUstream stream) { return finish(or_default(stream), or_default(stream)->queued); }

static bool accessible(CUdeviceptr address, size_t size) {
    size_t available;
    for (size_t at = 0; at < size; at += available)
        if (!device_bytes(address + at, current_device(), &available)) return false;
    return true;
}

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    bool to_device = is_device_address(to), from_device = is_device_address(from);
    REQUIRE((!to_device || accessible(to, size)) && (!from_device || accessible(from, size)));
    REQUIRE((to_device || !straddles_pin(to, size)) && (from_device || !straddles_pin(from, size)));
    state.copies++;
    if (to_device && !from_device) state.uploaded_bytes += size;
    if (from_device && state.lost >> owner_of(from) & 1) return CUDA_ERROR_UNKNOWN;
    TRY(enqueue(stream, (struct work){.kind = COPY, .to = to, .from = from, .size = size}));
    if (to_device && from_device) {
        state.peer_copies += owner_of(to) != owner_of(from);
    } else if (!is_pinned(to_device ? from : to, size, current_device())) {
        state.pageable_copies++;
        return drain(stream);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    ENTER_CONTEXT;
    REQUIRE(is_device_address(to) && !is_device_address((uintptr_t)from));
    return copy(to, (uintptr_t)from, size, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER_CONTEXT;
    REQUIRE(!is_device_address((uintptr_t)to) && is_device_address(from));
    return copy((uintptr_t)to, from, size, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    ENTER_CONTEXT;
    return copy(to, from, size, stream);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
    ENTER_CONTEXT;
    TRY(copy(to, from, size, NULL));
    return is_device_address(to) && is_device_address(from) ? CUDA_SUCCESS : drain(NULL);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    ENTER_CONTEXT;
    REQUIRE(accessible(to, size));
    return enqueue(stream, (struct work){.kind = SET, .to = to, .size = size, .value = value});
}

/* The copies of a batch have no order, so the double takes them last to first. */
CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count, CUstream stream) {
    ENTER_CONTEXT;
    if (state.no_batches) return CUDA_ERROR_NOT_SUPPORTED;
    CUmemcpyAttributes plain = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    REQUIRE(stream && count && attribute_count == 1 && firsts[0] == 0 && !memcmp(attributes, &plain, sizeof plain));
    while (count--) {
        REQUIRE(sizes[count] > 0);
        TRY(copy(to[count], from[count], sizes[count], stream));
    }
    return CUDA_SUCCESS;
}

/* A prefetch changes no byte, and the double keeps no account of where managed memory is. */
CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t size, CUmemLocation location, unsigned flags, CUstream stream) {
    ENTER_CONTEXT;
    REQUIRE(size && is_managed(address, size) && flags == 0 && OURS(or_default(stream)));
    REQUIRE(location.type == CU_MEM_LOCATION_TYPE_HOST ||
            (location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 && location.id < state.devices));
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    ENTER_CONTEXT;
    REQUIRE(flags == CU_STREAM_NON_BLOCKING); /* Any other would wait for the engine's kernels. */
    *stream = malloc(sizeof **stream);
    **stream = (struct CUstream_st){.next = streams, .gpu = current_device(), .priority = priority};
    streams = *stream;
    state.streams++;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER_CONTEXT;
    REQUIRE(OURS(or_default(stream)));
    return drain(stream);
}

CUresult cuStreamDestroy(CUstream stream) {
    ENTER_CONTEXT;
    REQUIRE(stream && OURS(stream) && !stream->first);
    stream->destroyed = true;
    state.streams--;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER_CONTEXT;
    REQUIRE(flags == (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
    *event = calloc(1, sizeof **event);
    (*event)->gpu = current_device();
    state.events++;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER_CONTEXT;
    REQUIRE(OURS(event) && OURS(or_default(stream)));
    event->stream = or_default(stream);
    event->mark = event->stream->queued;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER_CONTEXT;
    REQUIRE(OURS(event));
    return event->stream ? finish(event->stream, event->mark) : CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    ENTER_CONTEXT;
    REQUIRE(OURS(event));
    event->destroyed = true;
    state.events--;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER_CONTEXT;
    REQUIRE(strstr(image, ".address_size 64"));
    *module = malloc(sizeof **module);
    **module = (struct CUmod_st){current_device(), strstr(image, ".entry tiermem_pattern(")};
    state.modules++;
    return CUDA_SUCCESS;
}

/* The double runs no PTX. It knows one kernel by name, and has its effect. */
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER_CONTEXT;
    REQUIRE(module->has_kernel && !strcmp(name, "tiermem_pattern"));
    *function = (CUfunction)module;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER_CONTEXT;
    REQUIRE(module->gpu == current_device());
    free(module);
    state.modules--;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **parameters,
                        void **extra) {
    ENTER_CONTEXT;
    REQUIRE(((CUmodule)function)->gpu == current_device() && parameters && !extra && shared == 0);
    REQUIRE(grid_x && block_x && block_x <= 1024 && grid_y * grid_z * block_y * block_z == 1);
    uint64_t **value = (uint64_t **)parameters;
    REQUIRE(is_device_address(*value[0]) && *value[0] % 8 == 0);
    state.launches++;
    return enqueue(stream, (struct work){
                               .kind = PATTERN, .to = *value[0], .size = *value[1] * 8, .value = *value[2], .from = *value[3]});
}
