// The part of QEMU's plugin interface, version 1, that we use. Debian 12 ships no header for it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TD_EXPORT __attribute__((visibility("default")))
#define TD_QEMU_NO_REGISTERS 0 // a callback neither reads nor writes the guest's

struct qemu_plugin_tb;
struct qemu_plugin_insn;

// Later members are left out.
struct qemu_info {
	const char *target_name;
};

TD_EXPORT int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
					   void (*callback)(uint64_t id,
							    struct qemu_plugin_tb *tb));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb,
					  void (*callback)(unsigned cpu, void *data), int flags,
					  void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn,
					    void (*callback)(unsigned cpu, void *data), int flags,
					    void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id,
					  void (*callback)(uint64_t id, unsigned cpu,
							   int64_t number, uint64_t a1, uint64_t a2,
							   uint64_t a3, uint64_t a4, uint64_t a5,
							   uint64_t a6, uint64_t a7, uint64_t a8));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
					      void (*callback)(uint64_t id, unsigned cpu,
							       int64_t number, int64_t result));

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *insn);
