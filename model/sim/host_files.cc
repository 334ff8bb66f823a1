#include "model/sim/host_files.hh"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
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

std::vector<std::array<std::string, 3>>
readTable(const fs::path &file)
{
    std::vector<std::array<std::string, 3>> rows;
    std::ifstream stream(file);
    while (stream.peek() != std::ifstream::traits_type::eof()) {
        for (std::string &word : rows.emplace_back())
            std::getline(stream, word, '\0');
    }
    return rows;
}

} // namespace

void
writeFile(const fs::path &file, const std::string &text,
          std::ios::openmode mode)
{
    if (!(std::ofstream(file, mode) << text << std::flush))
        throw std::runtime_error("cannot write " + file.string());
}

HostFiles::HostFiles(fs::path served, Engine &engine)
    : folder(std::move(served)), engine(engine)
{
    if (folder.empty())
        return;
    for (const auto &[kind, name, path] : readTable(folder / "shown"))
        shown["in" / fs::path(name)] = {path, kind == "system",
                                        kind != "public"};
    for (const auto &[uid, gid, working] : readTable(folder / "users")) {
        users.push_back({static_cast<uid_t>(std::stoul(uid)),
                         static_cast<gid_t>(std::stoul(gid)), working});
    }
}

HostFiles::Place
HostFiles::find(const fs::path &name) const
{
    fs::path start;
    for (auto part = name.begin(); part != name.end();) {
        const auto found = shown.find(start /= *part++);
        if (found != shown.end()) {
            Place place = found->second;
            while (part != name.end())
                place.path /= *part++;
            return place;
        }
    }
    return {folder / name};
}

int64_t
HostFiles::lookUp(const Place &place, pcc_host_request &request)
{
    const int64_t size =
        (place.system ? describeSystemFile : describe)(place.path, request);
    if (size < 0 || !place.restricted || S_ISLNK(request.mode))
        return size;
    for (const HostUser &user : users) {
        const mode_t rights =
            hostRights(user, fs::canonical(place.path),
                       [this](const fs::path &path) { log('p', path); });
        request.mode &= S_IFMT | S_IRWXU | rights << 3 | rights;
    }
    return size;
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

int64_t
HostFiles::transfer(const fs::path &path, const pcc_host_request &request)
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
        if (reading && onRead)
            onRead(path, offset, buffer.data(), moved);
        total += moved;
        if (static_cast<uint64_t>(moved) < length)
            break;
    }
    return total;
}

void
HostFiles::log(char use, const fs::path &path)
{
    const auto [entry, is_new] = logged.insert(use + path.string());
    if (is_new)
        writeFile(folder / "out/system-files", *entry + '\0', std::ios::app);
}

void
HostFiles::noteRewrite(const fs::path &path, uint64_t offset)
{
    std::error_code error;
    if (readBack.count(path.filename()) && offset < fs::file_size(path, error))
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
    const Place place = find(name);
    const fs::path &path = place.path;
    if (place.system) {
        log(request.op == PCC_HOST_READ   ? 'r'
            : request.op == PCC_HOST_LIST ? 'l'
                                          : 's',
            path);
    }

    switch (request.op) {
    case PCC_HOST_STAT:
        return lookUp(place, request);
    case PCC_HOST_LINK:
        return place.system ? readLink(path, request) : -EINVAL;
    case PCC_HOST_LIST:
        return list(path, request);
    case PCC_HOST_READ:
        if (!name.empty() && *name.begin() == "out")
            readBack.insert(path.filename());
        return transfer(path, request);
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
                               ? transfer(path, request)
                               : resize(path, request.offset);
    // Many programs ignore a failed write, and their output would be cut.
    if (result == -ENOSPC || result == -EDQUOT || result == -EIO) {
        throw std::runtime_error("cannot write " + path.string() + ": " +
                                 std::strerror(static_cast<int>(-result)));
    }
    return result;
}

} // namespace pccsim
