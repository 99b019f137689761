/*
 * A strict test double of libcuda and libcufile, compiled against NVIDIA's cuda.h and cufile.h.
 *
 * A call that breaks a documented rule fails and is recorded as a violation. Device addresses are PROT_NONE on the
 * host, and asynchronous work is done only when somebody waits for it, which is as late as CUDA allows. GPUs 0 and 1
 * are peers; GPU 2 has none. One lock guards everything.
 */
#pragma once
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)
#include <cuda.h>

/* Sets or reads a field of struct state by name. Setting "lost" takes a mask of GPUs. */
void double_set(const char *name, long value);
long double_get(const char *name);
/* Returns how often a function has been called, by its exported name, such as "cuMemMap"; "" counts every function. */
long double_calls(const char *function);
/* Makes the next call of a function return a result. */
void double_fail(const char *function, int result);
/* Returns the first violation, or "". */
const char *double_violation(void);
#pragma GCC visibility pop

#define GPUS 3

#define FIELDS(X)                                                                                  \
    /* Switches. With "stall", waiting for a stream of default priority blocks. */                 \
    /* With "capturing", another thread is capturing a graph in the global mode. */                \
    X(devices, GPUS) X(memory, 1L << 30) X(granularity, 2L << 20) X(vmm, 1) X(lost, 0) X(stall, 0) \
    X(no_pinning, 0) X(corrupt, 0) X(capturing, 0) X(no_batches, 0) X(rdma, 1)                     \
    /* cuFile's switches: it has only its compatibility mode (1) or is set to POSIX I/O (2); */    \
    /* the most bytes that a read gives. */                                                        \
    X(compatibility, 0) X(longest_read, 1L << 40) X(corrupt_reads, 0)                              \
    /* What is held now. */                                                                        \
    X(contexts, 0) X(reservations, 0) X(handles, 0) X(mappings, 0) X(pins, 0) X(streams, 0)        \
    X(events, 0) X(modules, 0) X(stalled, 0) X(files, 0) X(pinned_bytes, 0)                        \
    /* The contexts in which cuFile has buffers, which it keeps for the life of the process. */    \
    X(cufile_contexts, 0)                                                                          \
    /* Totals, and the most memory that one GPU has held. */                                       \
    X(handles_made, 0) X(pins_made, 0) X(peer_copies, 0) X(pageable_copies, 0) X(launches, 0)      \
    X(copies, 0) X(uploaded_bytes, 0) X(direct_bytes, 0) X(peak_bytes, 0)

extern struct state {
#define DECLARE(name, initial) long name;
    FIELDS(DECLARE)
} state;

struct CUctx_st {
    int device, users;
    bool has_cufile_buffers;
};

extern pthread_mutex_t lock;
extern pthread_cond_t changed;

CUresult violate(CUresult result, const char *function, const char *rule);
CUresult admit(const char *function, bool needs_context);
int current_device(void);
void note_cufile_buffers(void);
bool peers(int a, int b);

static inline void unlock(int *unused) { (void)unused, pthread_mutex_unlock(&lock); }

#define LOCKED __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&lock)
#define TRY(call)                      \
    do {                               \
        CUresult result_ = (call);     \
        if (result_) return result_;   \
    } while (0)
#define ENTER LOCKED; TRY(admit(__func__, false))
#define ENTER_CONTEXT LOCKED; TRY(admit(__func__, true))
#define REQUIRE(rule) \
    if (!(rule)) return violate(CUDA_ERROR_INVALID_VALUE, __func__, #rule)

/* memory.c */
/* Returns the bytes behind a device address and how many follow, or NULL if the GPU may not touch them. */
char *device_bytes(CUdeviceptr address, int gpu, size_t *available);
/* Returns the GPU whose memory is at an address, or -1. */
int owner_of(CUdeviceptr address);
bool is_device_address(CUdeviceptr address);
bool is_pinned(uintptr_t address, size_t size, int gpu);
/* Returns whether some host memory lies partly in a pin and partly outside it. */
bool straddles_pin(uintptr_t address, size_t size);
bool is_managed(uintptr_t address, size_t size);
bool pin_is_stale(uintptr_t address, size_t size);

/* streams.c */
bool in_flight(uintptr_t address, size_t size);
