// What a Machine puts in a checkpoint, and where it takes one.
//
// The checkpoint of a stage is shared by runs with other hardware and other
// options. The model has been off until then, so it holds only the guest's
// state. One that pauses a run holds all of that run's.

#include "qemu-ext/machine.hh"

namespace pccsim
{

namespace
{

/** The stage whose end this request to the host marks, if any. */
const char *
stageEndedBy(const pcc_host_request &request)
{
    if (request.op == PCC_HOST_STAGE)
        return request.offset == PCC_STAGE_BOOTED ? "booted" : "loaded";
    const std::string path(request.path,
                           strnlen(request.path, sizeof(request.path)));
    return std::filesystem::path(path).relative_path() == "in/job/load"
               ? "aged"
               : "";
}

} // namespace

bool
Machine::stopsAt(unsigned number, PhysAddr address)
{
    pcc_host_request request{};
    if (options.checkpointAt.empty() ||
        !readMemory(address, &request, sizeof(request)) ||
        options.checkpointAt != stageEndedBy(request))
        return false;
    unanswered = {number, address};
    checkpoint(options.checkpointAt.c_str());
    return true;
}

void
Machine::archive(Archive &archive)
{
    for (unsigned number = 0; number < vcpus.size(); number++)
        archive(countsOf(number), vcpus[number]);
    platform.archiveGuest(archive);
    archive(unanswered, clockReads, _booted, _loaded, progress);
    if (!unanswered)
        archiveRun(archive);
}

void
Machine::archiveRun(Archive &archive)
{
    platform.wakeups.flush();
    for (Vcpu &vcpu : vcpus) {
        vcpu.core.archiveArrays(archive);
        archive(vcpu.core.untilSample);
    }
    platform.roi.archiveProfiles(archive);
    archive(tables, platform.wakeups, platform.code, survey, reuse, paced,
            pacedFrom);
    if (handoff)
        archive(*handoff);
    if (pacer)
        archive(*pacer);
    if (paced && archive.direction == Archive::Load)
        keepPace();
}

void
Machine::start()
{
    guest.attach(guestMemory());
    if (const uint64_t every = options.checkpointEvery)
        nextCheckpoint = (instructions().user / every + 1) * every;
    if (const auto request = std::exchange(unanswered, std::nullopt)) {
        for (unsigned number = 0; number < vcpus.size(); number++) {
            if (vcpus[number].halted)
                platform.wakeups.halted(number);
        }
        if (_booted)
            progress.enter(Progress::Load, instructions());
        writeMsr(request->first, PCC_MSR_HOST, raw(request->second));
    }
}

} // namespace pccsim
