// The host's side of pccfs, the file system through which the guest reads its
// job and writes its results. It serves one folder, of which only out/ can be
// written.
//
// The folder holds no symbolic link, so that it is safe to archive. Two tables
// in it, whose rows are three NUL-terminated words, say what else to serve:
//
// - `shown` has a kind, a name below in/, and the host's path for that name.
//   A "system" folder is shown as it is, links and all. In anything else links
//   are followed. What pccsim has made for the workloads is "public".
// - `users` has the uid, the gid and the working folder of each workload that
//   does not run as root. In the guest, root owns every file. The rest of its
//   mode grants only what the host grants all these users, unless it is
//   public.
//
// out/system-files logs each use of a system folder, and each file whose
// permissions were checked, as a letter (s looked up, l listed, r read,
// p permissions), the path, and a NUL.
//
// A snapshot holds only the sizes of the files in out/. That is enough unless
// the guest reads one and later changes its data, which creates out/rewritten.

#ifndef PCCSIM_MODEL_SIM_HOST_FILES_HH
#define PCCSIM_MODEL_SIM_HOST_FILES_HH

#include <filesystem>
#include <functional>
#include <ios>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/base/archive.hh"
#include "model/pcc_abi.h"
#include "model/sim/engine.hh"
#include "model/sim/host_permissions.hh"

namespace pccsim
{

/** Writes one of the simulator's own files, or throws std::runtime_error. */
void writeFile(const std::filesystem::path &file, const std::string &text,
               std::ios::openmode mode = std::ios::out);

class HostFiles
{
  public:
    /** @param folder Empty if the guest is to see no files. */
    HostFiles(std::filesystem::path folder, Engine &engine);

    /**
     * @return The request's result.
     * @throws std::runtime_error if the host's disk fails a write.
     */
    int64_t serve(pcc_host_request &request);

    /** If set, it hears of the bytes that the guest reads at an offset. */
    std::function<void(const std::string &, uint64_t, const uint8_t *, size_t)>
        onRead;

    void
    archive(Archive &archive)
    {
        archive(logged, readBack);
    }

  private:
    struct Place
    {
        std::filesystem::path path;
        bool system = false;
        bool restricted = false;
    };

    /** Where on the host a name in the folder leads. */
    Place find(const std::filesystem::path &name) const;
    int64_t lookUp(const Place &place, pcc_host_request &request);
    int64_t list(const std::filesystem::path &path, pcc_host_request &request);
    int64_t transfer(const std::filesystem::path &path,
                     const pcc_host_request &request);
    void log(char use, const std::filesystem::path &path);
    void noteRewrite(const std::filesystem::path &path, uint64_t offset);

    std::filesystem::path folder;
    Engine &engine;
    std::map<std::filesystem::path, Place> shown;
    std::vector<HostUser> users;
    /** The names in each folder that the guest has not finished listing. */
    std::map<std::filesystem::path, std::vector<std::string>> listings;
    std::set<std::string> logged;
    std::set<std::string> readBack;
};

} // namespace pccsim

#endif // PCCSIM_MODEL_SIM_HOST_FILES_HH
