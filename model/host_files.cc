#include "model/host_files.hh"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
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

int64_t
describe(const fs::path &path, pcc_host_request &request)
{
    struct stat status = {};
    if (::stat(path.c_str(), &status))
        return -errno;
    // Nothing that differs between hosts may reach the guest.
    const bool folder = S_ISDIR(status.st_mode);
    if (!folder && !S_ISREG(status.st_mode))
        return -ENOENT;
    request.mode = (folder ? S_IFDIR : S_IFREG) | 0755;
    return folder ? 0 : status.st_size;
}

int64_t
list(const fs::path &path, pcc_host_request &request)
{
    std::error_code error;
    std::vector<std::string> names;
    for (const auto &child : fs::directory_iterator(path, error))
        names.push_back(child.path().filename());
    if (error)
        return -error.value();
    if (request.offset >= names.size())
        return -ENOENT;
    std::sort(names.begin(), names.end());
    const std::string &name = names[request.offset];
    request.path[name.copy(request.path, sizeof(request.path) - 1)] = '\0';
    return 0;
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

int64_t
serveFile(const fs::path &folder, pcc_host_request &request, Engine &engine)
{
    if (!std::memchr(request.path, '\0', sizeof(request.path)))
        return -ENAMETOOLONG;
    const fs::path name = fs::path(request.path).relative_path();
    if (folder.empty() || std::count(name.begin(), name.end(), ".."))
        return -ENOENT;
    const bool writable = !name.empty() && *name.begin() == "out";
    const fs::path path = folder / name;

    switch (request.op) {
    case PCC_HOST_STAT:
        return describe(path, request);
    case PCC_HOST_LIST:
        return list(path, request);
    case PCC_HOST_READ:
        return transfer(path, request, engine);
    case PCC_HOST_WRITE:
        return writable ? transfer(path, request, engine) : -EROFS;
    case PCC_HOST_RESIZE:
        return writable ? resize(path, request.offset) : -EROFS;
    default:
        return -EINVAL;
    }
}

} // namespace pccsim
