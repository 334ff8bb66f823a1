// The host's side of pccfs: one folder, in which only out/ can be written.
//
// Symbolic links in the folder are followed, since the guest cannot make one.
// Each link in in/system/ leads to one of the host's system folders. Those are
// shown as they are, links and all, and out/system-files lists what the guest
// used of them: s (looked up), l (listed) or r (read), the path, and a NUL.
//
// A snapshot holds only the sizes of the files in out/. That is enough unless
// the guest reads one and later changes its data, which creates out/rewritten.

#ifndef PCCSIM_MODEL_SIM_HOST_FILES_HH
#define PCCSIM_MODEL_SIM_HOST_FILES_HH

#include <filesystem>
#include <ios>
#include <map>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "model/pcc_abi.h"
#include "model/sim/engine.hh"

namespace pccsim
{

/** Writes one of the simulator's own files, or throws std::runtime_error. */
void writeFile(const std::filesystem::path &file, const std::string &text,
               std::ios::openmode mode = std::ios::out);

class HostFiles
{
  public:
    /** @param folder Empty if the guest is to see no files. */
    HostFiles(std::filesystem::path folder, Engine &engine)
        : folder(std::move(folder)), engine(engine)
    {}

    /**
     * @return The request's result.
     * @throws std::runtime_error if the host's disk fails a write.
     */
    int64_t serve(pcc_host_request &request);

  private:
    int64_t list(const std::filesystem::path &path, pcc_host_request &request);
    /** Logs the use. Empty if the name is in no system folder. */
    std::filesystem::path systemPath(const std::filesystem::path &name,
                                     uint32_t op);
    void noteRewrite(const std::filesystem::path &path, uint64_t offset);

    std::filesystem::path folder;
    Engine &engine;
    /** Of the folders that the guest is part of the way through. */
    std::map<std::filesystem::path, std::vector<std::string>> listings;
    std::unordered_set<std::string> logged;
    std::unordered_set<std::string> readBack;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_HOST_FILES_HH
