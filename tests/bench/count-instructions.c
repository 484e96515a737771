/* A plugin for qemu-aarch64. It prints how many instructions a program of one thread runs between two calls
 * of getppid. */
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define ARM_GETPPID 173

/* Debian does not package the header. A block is a run of instructions that qemu translates together. */
typedef void translated_fn(uint64_t plugin, void *block);
typedef void entered_fn(unsigned cpu, void *data);
typedef void called_fn(uint64_t plugin, unsigned cpu, int64_t number);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, translated_fn *call);
void qemu_plugin_register_vcpu_tb_exec_cb(void *block, entered_fn *call, int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, called_fn *call);
size_t qemu_plugin_tb_n_insns(const void *block);

/* That of qemu 7.2, which Debian 12 has. */
const int qemu_plugin_version = 1;

static uint64_t count;

static void entered(unsigned cpu, void *instructions)
{
    (void)cpu;
    count += (uintptr_t)instructions;
}

static void translated(uint64_t plugin, void *block)
{
    (void)plugin;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the number is all the data */
    qemu_plugin_register_vcpu_tb_exec_cb(block, entered, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void called(uint64_t plugin, unsigned cpu, int64_t number)
{
    static bool is_counting;

    (void)plugin, (void)cpu;
    if (number != ARM_GETPPID)
        return;
    if (is_counting)
        dprintf(STDOUT_FILENO, "%" PRIu64 "\n", count);
    is_counting = !is_counting;
    count = 0;
}

int qemu_plugin_install(uint64_t plugin)
{
    qemu_plugin_register_vcpu_tb_trans_cb(plugin, translated);
    qemu_plugin_register_vcpu_syscall_cb(plugin, called);
    return 0;
}
