#include "model/sim/host_files.hh"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace pccsim
{

namespace
{

namespace fs = std::filesystem;

constexpr uint64_t maxSpan = 2 << 20;

struct File
{
    File(const fs::path &path, int flags)
        : fd(::open(path.c_str(), flags | O_CLOEXEC, 0666))
    {}
    File(const File &) = delete;
    File &operator=(const File &) = delete;

    ~File()
    {
        if (fd >= 0)
            ::close(fd);
    }

    int fd;
};

void
setPath(pcc_host_request &request, const std::string &text)
{
    request.path[text.copy(request.path, sizeof(request.path) - 1)] = '\0';
}

/** Hides modes and times, which would make runs differ between hosts. */
int64_t
describe(const fs::path &path, pcc_host_request &request)
{
    struct stat status = {};
    if (::stat(path.c_str(), &status))
        return -errno;
    const bool folder = S_ISDIR(status.st_mode);
    if (!folder && !S_ISREG(status.st_mode))
        return -ENOENT;
    request.mode = (folder ? S_IFDIR : S_IFREG) | 0755;
    request.offset = 0;
    return folder ? 0 : status.st_size;
}

/** Shows links and times, which runtimes need to find and check files. */
int64_t
describeSystemFile(const fs::path &path, pcc_host_request &request)
{
    struct stat status = {};
    if (::lstat(path.c_str(), &status))
        return -errno;
    if (S_ISDIR(status.st_mode))
        return describe(path, request);
    if (!S_ISLNK(status.st_mode) && !S_ISREG(status.st_mode))
        return -ENOENT;
    request.mode =
        (status.st_mode & S_IFMT) | (status.st_mode & 0111 ? 0755 : 0644);
    request.offset = S_ISREG(status.st_mode) ? status.st_mtime : 0;
    return status.st_size;
}

int64_t
readLink(const fs::path &path, pcc_host_request &request)
{
    std::error_code error;
    const std::string target = fs::read_symlink(path, error);
    setPath(request, target);
    return target.size() < sizeof(request.path) ? -error.value()
                                                : -ENAMETOOLONG;
}

int64_t
resize(const fs::path &path, uint64_t size)
{
    const File file(path, O_WRONLY | O_CREAT);
    return file.fd < 0 || ::ftruncate(file.fd, static_cast<off_t>(size))
               ? -errno
               : 0;
}

int64_t
transfer(const fs::path &path, const pcc_host_request &request, Engine &engine)
{
    const bool reading = request.op == PCC_HOST_READ;
    if (request.nr_spans > PCC_HOST_MAX_SPANS)
        return -EINVAL;
    const File file(path, reading ? O_RDONLY : O_WRONLY);
    if (file.fd < 0)
        return -errno;

    std::vector<uint8_t> buffer;
    int64_t total = 0;
    for (uint32_t i = 0; i < request.nr_spans; i++) {
        const PhysAddr address{request.spans[i].address};
        const uint64_t length = request.spans[i].length;
        const auto offset = static_cast<off_t>(request.offset + total);
        if (length > maxSpan)
            return -EINVAL;
        buffer.resize(length);
        if (!reading && !engine.readMemory(address, buffer.data(), length))
            return -EFAULT;
        const ssize_t moved =
            reading ? ::pread(file.fd, buffer.data(), length, offset)
                    : ::pwrite(file.fd, buffer.data(), length, offset);
        if (moved < 0)
            return -errno;
        if (reading && !engine.writeMemory(address, buffer.data(), moved))
            return -EFAULT;
        total += moved;
        if (static_cast<uint64_t>(moved) < length)
            break;
    }
    return total;
}

} // namespace

void
writeFile(const fs::path &file, const std::string &text,
          std::ios::openmode mode)
{
    if (!(std::ofstream(file, mode) << text << std::flush))
        throw std::runtime_error("cannot write " + file.string());
}

int64_t
HostFiles::list(const fs::path &path, pcc_host_request &request)
{
    std::vector<std::string> &names = listings[path];
    std::error_code error;
    if (!request.offset || names.empty()) {
        names.clear();
        for (const auto &child : fs::directory_iterator(path, error))
            names.push_back(child.path().filename());
        std::sort(names.begin(), names.end());
    }
    if (request.offset >= names.size()) {
        listings.erase(path);
        return error ? -error.value() : -ENOENT;
    }
    setPath(request, names[request.offset]);
    return 0;
}

fs::path
HostFiles::systemPath(const fs::path &name, uint32_t op)
{
    auto part = name.begin();
    for (const char *expected : {"in", "system"}) {
        if (part == name.end() || *part++ != expected)
            return {};
    }
    if (part == name.end())
        return {};
    std::error_code error;
    fs::path path = fs::read_symlink(folder / "in/system" / *part, error);
    if (error)
        return {};
    while (++part != name.end())
        path /= *part;

    const char use = op == PCC_HOST_READ   ? 'r'
                     : op == PCC_HOST_LIST ? 'l'
                                           : 's';
    const auto [entry, is_new] = logged.insert(use + path.string());
    if (is_new)
        writeFile(folder / "out/system-files", *entry + '\0', std::ios::app);
    return path;
}

void
HostFiles::noteRewrite(const fs::path &path, uint64_t offset)
{
    std::error_code error;
    if (readBack.count(path) && offset < fs::file_size(path, error))
        writeFile(folder / "out/rewritten", "");
}

int64_t
HostFiles::serve(pcc_host_request &request)
{
    if (!std::memchr(request.path, '\0', sizeof(request.path)))
        return -ENAMETOOLONG;
    const fs::path name = fs::path(request.path).relative_path();
    if (folder.empty() || std::count(name.begin(), name.end(), ".."))
        return -ENOENT;
    const fs::path system = systemPath(name, request.op);
    const fs::path path = system.empty() ? folder / name : system;

    switch (request.op) {
    case PCC_HOST_STAT:
        return (system.empty() ? describe : describeSystemFile)(path, request);
    case PCC_HOST_LINK:
        return system.empty() ? -EINVAL : readLink(path, request);
    case PCC_HOST_LIST:
        return list(path, request);
    case PCC_HOST_READ:
        if (!name.empty() && *name.begin() == "out")
            readBack.insert(path);
        return transfer(path, request, engine);
    case PCC_HOST_WRITE:
    case PCC_HOST_RESIZE:
        break;
    default:
        return -EINVAL;
    }

    if (name.empty() || *name.begin() != "out")
        return -EROFS;
    noteRewrite(path, request.offset);
    const int64_t result = request.op == PCC_HOST_WRITE
                               ? transfer(path, request, engine)
                               : resize(path, request.offset);
    // Many programs ignore a failed write, and their output would be cut.
    if (result == -ENOSPC || result == -EDQUOT || result == -EIO) {
        throw std::runtime_error("cannot write " + path.string() + ": " +
                                 std::strerror(static_cast<int>(-result)));
    }
    return result;
}

} // namespace pccsim
