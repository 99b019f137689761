/*
 * cuFile. It shares a library with the driver's double, whose memory it fills.
 *
 * double_fail makes a control call return one of cuFile's codes. For cuFileRead it takes either kind of error: a code of
 * cuFile, which comes back negated, or an errno, which comes back as -1. A read that fails spoils its target.
 */
#include "double.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <cufile.h>
#pragma GCC visibility pop

#define SECTOR 4096

/* Files are never freed, so that a use after deregistration is seen. */
struct file {
    int fd;
    ino_t inode;
    bool registered;
};

static bool opened;

#define STATUS(code) ((CUfileError_t){.err = (CUfileOpError)(code), .cu_err = (code) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS})
#define ENTER_CONTROL                          \
    LOCKED;                                    \
    int injected = admit(__func__, false);     \
    if (injected) return STATUS(injected)
#define REQUIRE_OR(rule, result) \
    if (!(rule)) return violate(CUDA_SUCCESS, __func__, #rule), result

static ino_t inode_of(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_ino : 0;
}

CUfileError_t cuFileDriverOpen(void) {
    ENTER_CONTROL;
    int code = opened ? CU_FILE_DRIVER_ALREADY_OPEN : CU_FILE_SUCCESS;
    opened = true;
    return STATUS(code);
}

CUfileError_t cuFileDriverGetProperties(CUfileDrvProps_t *properties) {
    ENTER_CONTROL;
    REQUIRE_OR(opened, STATUS(CU_FILE_DRIVER_NOT_INITIALIZED));
    *properties = (CUfileDrvProps_t){
        .nvfs = {.max_direct_io_size = 16 << 10,
                 .dstatusflags = state.compatibility == 1 ? 0 : 1 << CU_FILE_NVME_SUPPORTED,
                 .dcontrolflags = 1 << CU_FILE_ALLOW_COMPAT_MODE | (state.compatibility == 2) << CU_FILE_POSIX_IO_MODE},
        .fflags = 1 << CU_FILE_BATCH_IO_SUPPORTED};
    return STATUS(CU_FILE_SUCCESS);
}

CUfileError_t cuFileHandleRegister(CUfileHandle_t *handle, CUfileDescr_t *description) {
    ENTER_CONTROL;
    int fd = description->handle.fd, flags = fcntl(fd, F_GETFL);
    REQUIRE_OR(opened, STATUS(CU_FILE_DRIVER_NOT_INITIALIZED));
    REQUIRE_OR(description->type == CU_FILE_HANDLE_TYPE_OPAQUE_FD && !description->fs_ops, STATUS(CU_FILE_INVALID_VALUE));
    REQUIRE_OR(inode_of(fd), STATUS(CU_FILE_INVALID_FILE_TYPE));
    REQUIRE_OR(flags & O_DIRECT && !(flags & (O_APPEND | O_NONBLOCK | O_NOATIME | O_TMPFILE)),
               STATUS(CU_FILE_INVALID_FILE_OPEN_FLAG));
    struct file *file = *handle = malloc(sizeof *file);
    *file = (struct file){fd, inode_of(fd), true};
    state.files++;
    return STATUS(CU_FILE_SUCCESS);
}

static bool is_open(struct file *file) { return file->registered && inode_of(file->fd) == file->inode; }

void cuFileHandleDeregister(CUfileHandle_t handle) {
    LOCKED;
    struct file *file = handle;
    if (!is_open(file)) violate(CUDA_SUCCESS, __func__, "a registered file that is still open");
    file->registered = false;
    state.files--;
}

/* Reads whole sectors, as direct I/O must, and gives the caller the part that it asked for. */
static ssize_t read_unaligned(int fd, char *target, size_t size, off_t offset) {
    size_t lead = offset % SECTOR, whole = (lead + size + SECTOR - 1) / SECTOR * SECTOR;
    char *sectors = aligned_alloc(SECTOR, whole);
    ssize_t got = pread(fd, sectors, whole, offset - lead);
    if (got > 0) {
        got = (size_t)got <= lead ? 0 : got - lead < size ? got - lead : size;
        memcpy(target, sectors + lead, got);
    }
    free(sectors);
    return got;
}

ssize_t cuFileRead(CUfileHandle_t handle, void *base, size_t size, off_t file_offset, off_t offset) {
    LOCKED;
    int injected = admit(__func__, true);
    if (injected == CUDA_ERROR_INVALID_CONTEXT) return -CU_FILE_CUDA_CONTEXT_MISMATCH;
    if (injected == CUDA_ERROR_ILLEGAL_ADDRESS) return -CU_FILE_CUDA_DRIVER_ERROR;
    note_cufile_buffers();
    struct file *file = handle;
    size_t available = 0;
    char *bytes = device_bytes((CUdeviceptr)base, current_device(), &available);
    REQUIRE_OR(is_open(file), -CU_FILE_HANDLE_NOT_REGISTERED);
    REQUIRE_OR(size > 0 && file_offset >= 0 && offset >= 0, -CU_FILE_INVALID_VALUE);
    REQUIRE_OR(bytes && owner_of((CUdeviceptr)base) == current_device(), -CU_FILE_CUDA_POINTER_INVALID);
    REQUIRE_OR(offset + size <= available, -CU_FILE_CUDA_POINTER_RANGE_ERROR);
    REQUIRE_OR(!in_flight((uintptr_t)base + offset, size), -CU_FILE_INVALID_VALUE); /* It keeps no stream's order. */
    if (injected) {
        memset(bytes + offset, 0xEE, size);
        errno = injected;
        return IS_CUFILE_ERR(injected) ? -injected : -1;
    }
    if (size > (size_t)state.longest_read) size = state.longest_read;
    ssize_t got = read_unaligned(file->fd, bytes + offset, size, file_offset);
    if (got > 0) {
        bytes[offset + got / 2] ^= state.corrupt_reads != 0;
        state.direct_bytes += got;
    }
    return got;
}
