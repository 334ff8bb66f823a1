#include "gem5-ext/mem_ctrl.hh"

#include "mem/mem_interface.hh"
#include "sim/system.hh"

namespace gem5
{

Tick
PccMemCtrl::recvAtomic(PacketPtr pkt)
{
    if (pkt->isWriteback()) {
        written.push_back(pkt->getAddr());
        // An idle controller has this many on average, and leaves them be.
        if (written.size() + minWritesPerSwitch / 2 > writeLowThreshold)
            written.pop_front();
    }
    return MemCtrl::recvAtomic(pkt);
}

void
PccMemCtrl::queueAgain(Addr line)
{
    const auto request = std::make_shared<Request>(line, dram->bytesPerBurst(),
                                                   0, Request::wbRequestorId);
    auto *write = new Packet(request, MemCmd::WritebackDirty);
    write->allocate();
    Packet read(request, MemCmd::ReadReq);
    read.dataStatic(write->getPtr<uint8_t>());
    dram->functionalAccess(&read);
    addToWriteQueue(write, 1, dram);
}

void
PccMemCtrl::drainResume()
{
    const bool starts = !isTimingMode && system()->isTimingMode();
    MemCtrl::drainResume();
    for (size_t i = 0; starts && i < written.size(); i++)
        queueAgain(written[i]);
}

} // namespace gem5
