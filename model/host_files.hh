// The host's side of pccfs: one folder, in which only out/ can be written.

#ifndef PCCSIM_MODEL_HOST_FILES_HH
#define PCCSIM_MODEL_HOST_FILES_HH

#include <filesystem>

#include "model/engine.hh"
#include "model/pcc_abi.h"

namespace pccsim
{

/**
 * Carries out a file request. Symbolic links in the folder are followed, since
 * the guest cannot make one.
 * @param folder Empty if the guest is to see no files.
 * @return The request's result.
 */
int64_t serveFile(const std::filesystem::path &folder,
                  pcc_host_request &request, Engine &engine);

} // namespace pccsim

#endif // PCCSIM_MODEL_HOST_FILES_HH
