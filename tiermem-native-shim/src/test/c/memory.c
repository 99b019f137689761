/* Device memory, its addresses, and pinned host memory. */
#include "double.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define FRAME (2ul << 20)

struct range {
    struct range *next;
    uintptr_t start;
    size_t size;
    int gpu;
    char *bytes;           /* A handle's memory, or a pin's second view of shared pages. */
    struct range *handle;  /* What a mapping shows. */
    int references;        /* To a handle: its own, and those of its mappings. */
    bool released;
    bool managed;          /* A handle whose bytes are at its mapping's own address, where the host reaches them too. */
    unsigned readers;      /* The GPUs that may use a mapping or a pin. */
};

static struct range *reservations, *handles, *mappings, *pins;
static size_t used[GPUS];

static struct range *add(struct range **list, uintptr_t start, size_t size, int gpu) {
    struct range *range = malloc(sizeof *range);
    *range = (struct range){.next = *list, .start = start, .size = size, .gpu = gpu};
    return *list = range;
}

static void drop(struct range **list, struct range *range) {
    while (*list != range) list = &(*list)->next;
    *list = range->next;
    free(range);
}

static struct range *overlapping(struct range *list, uintptr_t start, size_t size) {
    while (list && (start >= list->start + list->size || start + size <= list->start)) list = list->next;
    return list;
}

static struct range *containing(struct range *list, uintptr_t start, size_t size) {
    struct range *range = overlapping(list, start, 1);
    return range && start + size <= range->start + range->size ? range : NULL;
}

static struct range *exactly(struct range *list, uintptr_t start, size_t size) {
    struct range *range = containing(list, start, size);
    return range && range->size == size ? range : NULL;
}

static bool granular(size_t value) { return value % state.granularity == 0; }

static bool on_device(CUmemLocation at) {
    return at.type == CU_MEM_LOCATION_TYPE_DEVICE && at.id >= 0 && at.id < state.devices;
}

static bool plain_device_memory(const CUmemAllocationProp *given) {
    CUmemAllocationProp plain = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = given->location};
    plain.allocFlags.gpuDirectRDMACapable = state.rdma; /* Drives need it, and a GPU that lacks it refuses it. */
    return on_device(given->location) && !memcmp(given, &plain, sizeof plain);
}

char *device_bytes(CUdeviceptr address, int gpu, size_t *available) {
    struct range *mapping = overlapping(mappings, address, 1);
    if (!mapping || !(mapping->readers >> gpu & 1)) return NULL;
    *available = mapping->start + mapping->size - address;
    return mapping->handle->bytes + (address - mapping->start);
}

int owner_of(CUdeviceptr address) {
    struct range *mapping = overlapping(mappings, address, 1);
    return mapping ? mapping->gpu : -1;
}

bool is_device_address(CUdeviceptr address) { return overlapping(reservations, address, 1); }

CUresult cuMemGetInfo(size_t *free_bytes, size_t *total) {
    ENTER_CONTEXT;
    *total = state.memory;
    *free_bytes = state.memory - used[current_device()];
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    ENTER;
    REQUIRE(plain_device_memory(properties) && option == CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    *granularity = state.granularity;
    return CUDA_SUCCESS;
}

static CUresult reserve(CUdeviceptr *address, size_t size, size_t alignment) {
    char *raw = mmap(NULL, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (raw == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    size_t head = -(uintptr_t)raw & (alignment - 1);
    munmap(raw, head);
    munmap(raw + head + size, alignment - head);
    *address = add(&reservations, (uintptr_t)raw + head, size, -1)->start;
    state.reservations++;
    return CUDA_SUCCESS;
}

static void unreserve(struct range *reservation) {
    munmap((void *)reservation->start, reservation->size);
    drop(&reservations, reservation);
    state.reservations--;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
    ENTER_CONTEXT;
    REQUIRE(size && granular(size) && granular(hint) && !(alignment & (alignment - 1)) && flags == 0);
    return reserve(address, size, alignment > (size_t)state.granularity ? alignment : (size_t)state.granularity);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size) {
    ENTER_CONTEXT;
    REQUIRE(exactly(reservations, address, size) && !overlapping(mappings, address, size));
    unreserve(exactly(reservations, address, size));
    return CUDA_SUCCESS;
}

static CUresult create(struct range **handle, size_t size, int gpu) {
    static uintptr_t last;
    if (used[gpu] + size > (size_t)state.memory) return CUDA_ERROR_OUT_OF_MEMORY;
    used[gpu] += size;
    if ((long)used[gpu] > state.peak_bytes) state.peak_bytes = used[gpu];
    *handle = add(&handles, last + 1, size, gpu);
    last += size;
    (*handle)->bytes = memset(malloc(size), 0xA5, size); /* New memory is not zero. */
    (*handle)->references = 1;
    state.handles++, state.handles_made++;
    return CUDA_SUCCESS;
}

static void let_go(struct range *handle) {
    if (--handle->references) return;
    if (!handle->managed) {
        used[handle->gpu] -= handle->size;
        free(handle->bytes);
    }
    drop(&handles, handle);
    state.handles--;
}

static struct range *live_handle(CUmemGenericAllocationHandle id) {
    struct range *handle = overlapping(handles, id, 1);
    return handle && handle->start == id && !handle->released ? handle : NULL;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *id, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
    ENTER_CONTEXT;
    REQUIRE(size && granular(size) && plain_device_memory(properties) && flags == 0);
    struct range *handle;
    TRY(create(&handle, size, properties->location.id));
    *id = handle->start;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle id) {
    ENTER_CONTEXT;
    struct range *handle = live_handle(id);
    REQUIRE(handle != NULL);
    handle->released = true;
    let_go(handle);
    return CUDA_SUCCESS;
}

static struct range *map(CUdeviceptr address, struct range *handle) {
    add(&mappings, address, handle->size, handle->gpu)->handle = handle;
    handle->references++, state.mappings++;
    return mappings;
}

static void unmap(struct range *mapping) {
    let_go(mapping->handle);
    drop(&mappings, mapping);
    state.mappings--;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle id,
                  unsigned long long flags) {
    ENTER_CONTEXT;
    struct range *handle = live_handle(id);
    REQUIRE(handle && size == handle->size && granular(address) && offset == 0 && flags == 0);
    REQUIRE(containing(reservations, address, size) && !overlapping(mappings, address, size));
    REQUIRE(handle->references == 1); /* CUDA allows aliases, but one frame behind two pages is always a bug here. */
    map(address, handle);
    return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
    ENTER_CONTEXT;
    REQUIRE(exactly(mappings, address, size));
    REQUIRE(!in_flight(address, size));
    unmap(exactly(mappings, address, size));
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *grants, size_t count) {
    ENTER_CONTEXT;
    struct range *mapping = exactly(mappings, address, size);
    REQUIRE(mapping && count > 0);
    for (const CUmemAccessDesc *grant = grants; grant < grants + count; grant++) {
        REQUIRE(on_device(grant->location) && grant->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        REQUIRE(grant->location.id == mapping->gpu || peers(grant->location.id, mapping->gpu));
        if (state.lost >> grant->location.id & 1) return CUDA_ERROR_ILLEGAL_ADDRESS;
        mapping->readers |= 1u << grant->location.id;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
    ENTER_CONTEXT;
    REQUIRE(size > 0);
    size = (size + 4095) & -4096;
    struct range *handle;
    TRY(create(&handle, size, current_device()));
    TRY(reserve(address, size, 4096));
    map(*address, handle)->readers = 1u << handle->gpu;
    handle->released = true;
    let_go(handle);
    return CUDA_SUCCESS;
}

/* Managed memory may exceed the GPU's, so it is not counted against it. */
CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
    ENTER_CONTEXT;
    REQUIRE(size > 0 && flags == CU_MEM_ATTACH_GLOBAL);
    size = (size + 4095) & -4096;
    TRY(reserve(address, size, 4096));
    mprotect((void *)*address, size, PROT_READ | PROT_WRITE);
    struct range *handle = add(&handles, *address, size, current_device());
    handle->bytes = (char *)*address;
    handle->managed = handle->released = true;
    state.handles++;
    map(*address, handle)->readers = ~0u;
    return CUDA_SUCCESS;
}

bool is_managed(uintptr_t address, size_t size) {
    struct range *mapping = containing(mappings, address, size);
    return mapping && mapping->handle->managed;
}

CUresult cuMemAdvise(CUdeviceptr address, size_t size, CUmem_advise advice, CUmemLocation location) {
    ENTER_CONTEXT;
    REQUIRE(size && is_managed(address, size));
    REQUIRE(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
    REQUIRE(advice <= CU_MEM_ADVISE_UNSET_READ_MOSTLY || on_device(location) || location.type == CU_MEM_LOCATION_TYPE_HOST);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER_CONTEXT;
    struct range *mapping = overlapping(mappings, address, 1);
    REQUIRE(mapping && mapping->start == address && !in_flight(address, mapping->size));
    unmap(mapping);
    unreserve(overlapping(reservations, address, 1));
    return CUDA_SUCCESS;
}

bool is_pinned(uintptr_t address, size_t size, int gpu) {
    struct range *pin = containing(pins, address, size);
    return pin && pin->readers >> gpu & 1;
}

bool straddles_pin(uintptr_t address, size_t size) {
    return overlapping(pins, address, size) && !containing(pins, address, size);
}

/*
 * A hole that is punched in shared memory takes its pages out of the pin's view too, where nothing puts them back.
 * Holes are whole frames, so the first page of each frame tells.
 */
bool pin_is_stale(uintptr_t address, size_t size) {
    struct range *pin = overlapping(pins, address, 1);
    if (!pin || !pin->bytes) return false;
    bool stale = false;
    int map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    for (size_t at = (address - pin->start) / FRAME * FRAME; at < address - pin->start + size; at += FRAME) {
        uint64_t entry;
        off_t place = (uintptr_t)(pin->bytes + at) / getpagesize() * sizeof entry;
        /* Neither present nor on the move. */
        stale |= pread(map, &entry, sizeof entry, place) == sizeof entry && entry >> 62 == 0;
    }
    close(map);
    return stale;
}

static struct range *pin(void *host, size_t size, bool portable) {
    add(&pins, (uintptr_t)host, size, current_device())->readers = portable ? ~0u : 1u << current_device();
    state.pins++, state.pins_made++, state.pinned_bytes += size;
    return pins;
}

static bool still_mapped(uintptr_t host, size_t size) { return msync((void *)host, size, MS_ASYNC) == 0; }

static CUresult unpin(void *host) {
    struct range *pin = overlapping(pins, (uintptr_t)host, 1);
    REQUIRE(pin && pin->start == (uintptr_t)host && pin->gpu == current_device());
    REQUIRE(!in_flight(pin->start, pin->size) && still_mapped(pin->start, pin->size));
    if (pin->bytes) munmap(pin->bytes, pin->size);
    state.pinned_bytes -= pin->size;
    drop(&pins, pin);
    state.pins--;
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *host, size_t size, unsigned flags) {
    ENTER_CONTEXT;
    if (state.no_pinning) return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(size && still_mapped((uintptr_t)host, size) && !(flags & ~CU_MEMHOSTREGISTER_PORTABLE));
    REQUIRE(!overlapping(pins, (uintptr_t)host, size));
    struct range *made = pin(host, size, flags);
    char *view = mremap(host, 0, size, MREMAP_MAYMOVE); /* It works for shared memory alone. */
    if (view != MAP_FAILED) {
        madvise(view, size, MADV_NOHUGEPAGE);
        made->bytes = view;
        for (size_t at = 0; at < size; at += FRAME) (void)*(volatile char *)(view + at);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *host) {
    ENTER_CONTEXT;
    return unpin(host);
}

CUresult cuMemHostAlloc(void **host, size_t size, unsigned flags) {
    ENTER_CONTEXT;
    REQUIRE(size && !(flags & ~CU_MEMHOSTALLOC_PORTABLE));
    if (posix_memalign(host, getpagesize(), size)) return CUDA_ERROR_OUT_OF_MEMORY;
    pin(*host, size, flags);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *host) {
    ENTER_CONTEXT;
    TRY(unpin(host));
    free(host);
    return CUDA_SUCCESS;
}
