// The parts of QEMU's plugin interface that we call, declared here because
// Debian ships no header for it. They are the same from QEMU 9.1 to 10.

#ifndef PCCSIM_QEMU_EXT_PLUGIN_API_HH
#define PCCSIM_QEMU_EXT_PLUGIN_API_HH

#include <cstddef>
#include <cstdint>

namespace qemu
{

constexpr int apiVersion = 3;

struct Block;
struct Instruction;
struct Place;
struct Register;
struct Scoreboard;

/** A 64-bit field of each vCPU's element of a scoreboard. */
struct Field
{
    Scoreboard *board;
    size_t offset;
};

struct RegisterInfo
{
    Register *handle;
    const char *name;
    const char *feature;
};

/** The public head of GLib's arrays. QEMU brings the library along. */
template <class Element>
struct Array
{
    Element *data;
    unsigned size;
};

constexpr int noRegisters = 0;
constexpr int readsRegisters = 1;
constexpr int writesRegisters = 2;
constexpr int loads = 1;
constexpr int stores = 2;
constexpr int loadsAndStores = loads | stores;
constexpr int add = 0;
constexpr int ifNotEqual = 3;
constexpr int ifAtLeast = 7;

using OnExecute = void(unsigned vcpu, void *data);
using OnAccess = void(unsigned vcpu, uint32_t info, uint64_t address,
                      void *data);

extern "C" {

void qemu_plugin_reset(uint64_t id, void (*done)(uint64_t));
void qemu_plugin_register_vcpu_init_cb(uint64_t id,
                                       void (*)(uint64_t, unsigned));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*)(uint64_t, Block *));

size_t qemu_plugin_tb_n_insns(const Block *);
Instruction *qemu_plugin_tb_get_insn(const Block *, size_t index);
size_t qemu_plugin_insn_data(const Instruction *, void *out, size_t size);
uint64_t qemu_plugin_insn_vaddr(const Instruction *);
void *qemu_plugin_insn_haddr(const Instruction *);

void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(Block *, int op, Field,
                                                       uint64_t operand);
void qemu_plugin_register_vcpu_tb_exec_cb(Block *, OnExecute *, int flags,
                                          void *data);
void qemu_plugin_register_vcpu_tb_exec_cond_cb(Block *, OnExecute *, int flags,
                                               int condition, Field,
                                               uint64_t operand, void *data);
void qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(Instruction *, int op,
                                                         Field,
                                                         uint64_t operand);
void qemu_plugin_register_vcpu_insn_exec_cb(Instruction *, OnExecute *,
                                            int flags, void *data);
void qemu_plugin_register_vcpu_insn_exec_cond_cb(Instruction *, OnExecute *,
                                                 int flags, int condition,
                                                 Field, uint64_t operand,
                                                 void *data);
void qemu_plugin_register_vcpu_mem_cb(Instruction *, OnAccess *, int flags,
                                      int directions, void *data);
void qemu_plugin_register_vcpu_mem_inline_per_vcpu(Instruction *,
                                                   int directions, int op,
                                                   Field, uint64_t operand);

unsigned qemu_plugin_mem_size_shift(uint32_t info);
bool qemu_plugin_mem_is_store(uint32_t info);
Place *qemu_plugin_get_hwaddr(uint32_t info, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const Place *);
uint64_t qemu_plugin_hwaddr_phys_addr(const Place *);

Scoreboard *qemu_plugin_scoreboard_new(size_t element_size);
void *qemu_plugin_scoreboard_find(Scoreboard *, unsigned vcpu);

Array<RegisterInfo> *qemu_plugin_get_registers();
int qemu_plugin_read_register(Register *, Array<uint8_t> *out);

Array<uint8_t> *g_byte_array_new();
Array<uint8_t> *g_byte_array_set_size(Array<uint8_t> *, unsigned size);

} // extern "C"

} // namespace qemu

#endif // PCCSIM_QEMU_EXT_PLUGIN_API_HH
