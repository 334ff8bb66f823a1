// Saves the run, so that another QEMU can go on with it. A checkpoint has two
// files. `guest` is QEMU's own, which it writes as it would to migrate the
// guest. `model` is ours.

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "qemu-ext/plugin.hh"

namespace pccsim
{

namespace
{

const char *finalStatus;

void
archiveAll(Archive archive)
{
    archive(*machine);
    for (FastStrings &each : strings)
        archive(each);
    archiveCpuid(archive);
}

/** Asks QEMU's monitor to write its file, and waits until it has. */
void
saveGuest()
{
    FILE *const replies = fdopen(options->monitorFd, "r");
    const nlohmann::json migrate = {
        {"execute", "migrate"},
        {"arguments", {{"uri", "file:" + options->saveIn + "/guest"}}}};
    dprintf(options->monitorFd, "%s %s\n",
            R"({"execute": "qmp_capabilities"})", migrate.dump().c_str());
    std::array<char, 1 << 16> line{};
    while (std::fgets(line.data(), line.size(), replies)) {
        const auto reply = nlohmann::json::parse(line.data());
        const std::string status =
            reply.value(nlohmann::json::json_pointer("/data/status"), "");
        if (status == "completed")
            return;
        if (status == "failed" || reply.contains("error"))
            break;
    }
    throw std::runtime_error("cannot write a checkpoint: " +
                             std::string(line.data()));
}

void
save()
{
    guarded([] {
        State state;
        archiveAll({state, Archive::Save});
        writeFile(options->saveIn + "/model",
                  {reinterpret_cast<const char *>(state.words.data()),
                   state.words.size() * sizeof(uint64_t)});
        saveGuest();
        machine->reportProgress();
        writeFile("engine.json",
                  nlohmann::json{{"status", finalStatus}}.dump());
        std::_Exit(EXIT_SUCCESS);
    });
}

} // namespace

void
takeCheckpoint(const char *status)
{
    finalStatus = status;
    stopGuest(strings.size() / 2, save);
}

void
restoreCheckpoint()
{
    const std::string file = options->restore + "/model";
    State state;
    const auto bytes = std::filesystem::file_size(file);
    state.words.resize(bytes / sizeof(uint64_t));
    if (!std::ifstream(file, std::ios::binary)
             .read(reinterpret_cast<char *>(state.words.data()),
                   static_cast<std::streamsize>(bytes)))
        throw std::runtime_error("cannot read " + file);
    archiveAll({state, Archive::Load});
}

} // namespace pccsim
