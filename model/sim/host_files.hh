// The host's side of pccfs, the file system through which the guest reads its
// job and writes its results. It serves one folder, of which only out/ can be
// written.
//
// Symbolic links in the folder are followed, since the guest cannot make one.
// Each link in in/system/ leads to one of the host's system folders. Those are
// shown as they are, links and all. out/system-files logs each use of them as
// a letter (s looked up, l listed, r read), the path, and a NUL.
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
    /** Maps a name under in/system/ to the host's path, and logs the use. */
    std::filesystem::path systemPath(const std::filesystem::path &name,
                                     uint32_t op);
    void noteRewrite(const std::filesystem::path &path, uint64_t offset);

    std::filesystem::path folder;
    Engine &engine;
    /** The names in each folder that the guest has not finished listing. */
    std::map<std::filesystem::path, std::vector<std::string>> listings;
    std::unordered_set<std::string> logged;
    std::unordered_set<std::string> readBack;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_HOST_FILES_HH
