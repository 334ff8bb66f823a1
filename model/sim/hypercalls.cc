#include "model/sim/hypercalls.hh"

#include <cstddef>
#include <random>

namespace pccsim
{

namespace
{

constexpr uint64_t blockBytes = bytesOf(PageSize::Huge);

/**
 * Neither engine times a transfer between two sockets' caches. Table 5.6 of
 * Panwar's thesis has 50 to 62ns within a socket, and about 125ns across. The
 * spread across sockets is assumed to be the same.
 */
uint64_t
transferNs(uint64_t seed, uint32_t a, uint32_t b, bool same_socket)
{
    std::seed_seq pair{seed, uint64_t{std::min(a, b)},
                       uint64_t{std::max(a, b)}};
    return (same_socket ? 50 : 119) + std::mt19937(pair)() % 13;
}

/** The guest's bytes lie by its own addresses, so they must change places. */
void
swapBytes(Engine &engine, PhysAddr a, PhysAddr b)
{
    std::vector<uint8_t> first(blockBytes), second(blockBytes);
    if (!engine.readMemory(a, first.data(), blockBytes) ||
        !engine.readMemory(b, second.data(), blockBytes) ||
        !engine.writeMemory(a, second.data(), blockBytes) ||
        !engine.writeMemory(b, first.data(), blockBytes))
        throw std::runtime_error("an exchanged block is not in memory");
}

uint64_t
exchange(Host &host, Engine &engine, pcc_vm_request &request)
{
    uint64_t exchanged = 0;
    for (uint32_t i = 0; i < request.count; i++) {
        pcc_pair &pair = request.pairs[i];
        const PhysAddr from{pair.from * blockBytes}, to{pair.to * blockBytes};
        pair.done = host.exchange(from, to);
        if (pair.done)
            swapBytes(engine, from, to);
        exchanged += pair.done;
    }
    if (exchanged)
        host.shootDown();
    return exchanged;
}

} // namespace

void
serveGuest(Host &host, Engine &engine, const std::vector<Core *> &cores,
           PhysAddr address, Counters &counters)
{
    constexpr size_t head = offsetof(pcc_vm_request, pairs);
    pcc_vm_request request{};
    if (!engine.readMemory(address, &request, head) ||
        request.count > PCC_MAX_PAIRS || request.core >= cores.size())
        return;
    const size_t size = head + request.count * sizeof(pcc_pair);
    if (!engine.readMemory(address, &request, size))
        return;

    const unsigned socket = cores[request.core]->socket();
    if (request.op == PCC_VM_EXCHANGE) {
        request.result = exchange(host, engine, request);
        counters[Counters::Hypercalls]++;
        counters[Counters::HostExchanges] += request.result;
        counters[Counters::HostShootdowns] += request.result != 0;
    } else if (request.op == PCC_VM_SOCKET) {
        request.result = socket;
        counters[Counters::Hypercalls]++;
    } else if (request.op == PCC_VM_IS_NEAR) {
        request.result =
            host.config.nodes.of(PhysAddr{request.argument}) == socket;
    } else if (request.op == PCC_VM_TRANSFER_TIME &&
               request.argument < cores.size()) {
        request.result =
            transferNs(host.config.seed, request.core, request.argument,
                       cores[request.argument]->socket() == socket);
    }
    engine.writeMemory(address, &request, size);
}

} // namespace pccsim
