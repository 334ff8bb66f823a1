#include "model/profile/elf_file.hh"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <stdexcept>

namespace pccsim
{

namespace
{

using Words = std::vector<std::string>;

constexpr uint64_t pageBytes = 4096;

std::string
readelf(Words arguments)
{
    std::vector<char *> argv{const_cast<char *>("readelf")};
    for (std::string &argument : arguments)
        argv.push_back(argument.data());
    argv.push_back(nullptr);
    // With no environment, it speaks English and asks no server for symbols.
    std::array<char *, 1> environment{};
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC))
        throw std::runtime_error("cannot make a pipe for readelf");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t child = 0;
    const int failed = posix_spawnp(&child, argv[0], &actions, nullptr,
                                    argv.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    std::string text;
    std::array<char, 1 << 16> buffer;
    for (ssize_t got; (got = read(ends[0], buffer.data(), buffer.size()));) {
        if (got > 0)
            text.append(buffer.data(), got);
        else if (errno != EINTR)
            break;
    }
    close(ends[0]);
    if (failed)
        throw std::runtime_error("profile.sources needs binutils' readelf");
    waitpid(child, nullptr, 0);
    return text;
}

void
forEachLine(const std::string &text,
            const std::function<void(const Words &)> &visit)
{
    Words words;
    for (size_t at = 0; at < text.size();) {
        size_t end = at;
        while (end < text.size() && text[end] != ' ' && text[end] != '\n')
            end++;
        if (end > at)
            words.emplace_back(text, at, end - at);
        if (text[end] == '\n' && !words.empty()) {
            visit(words);
            words.clear();
        }
        at = end + 1;
    }
}

uint64_t
hex(const std::string &word)
{
    return std::strtoull(word.c_str(), nullptr, 16);
}

/** Reads "c-16" as -16, and "rsp+8" as 8. */
int32_t
offsetIn(const std::string &word)
{
    const size_t sign = word.find_first_of("+-");
    return sign == std::string::npos
               ? 0
               : static_cast<int32_t>(std::strtol(&word[sign], nullptr, 10));
}

} // namespace

ElfFile::ElfFile(std::string file) : path(std::move(file))
{
    const auto visit = [this](const Words &words) {
        if (words.size() >= 8 && words[0] == "LOAD")
            addSegment(words);
        else if (words.size() >= 8 && words[0].back() == ':')
            addSymbol(words);
    };
    // A debug file's segments have no content, so only its symbols are read.
    forEachLine(readelf({"--wide", "--segments", path}), visit);
    forEachLine(
        readelf({"--wide", "--syms", "--demangle", "--process-links", path}),
        visit);
}

void
ElfFile::addSegment(const Words &words)
{
    const Segment segment{hex(words[1]), hex(words[2]), hex(words[4])};
    start = std::min(start, segment.address);
    end = std::max(end, segment.address + hex(words[5]));
    if (words[words.size() - 2].back() == 'E')
        code.push_back(segment);
}

void
ElfFile::addSymbol(const Words &words)
{
    static const std::map<std::string, HeapCall> allocator = {
        {"malloc", HeapCall::Malloc},
        {"valloc", HeapCall::Malloc},
        {"calloc", HeapCall::Calloc},
        {"realloc", HeapCall::Realloc},
        {"memalign", HeapCall::Aligned},
        {"aligned_alloc", HeapCall::Aligned},
        {"posix_memalign", HeapCall::PosixAligned},
        {"free", HeapCall::Free}};
    const uint64_t address = hex(words[1]);
    const uint64_t size = std::strtoull(words[2].c_str(), nullptr, 0);
    if (!size || words[6] == "UND")
        return;
    std::string name = words[7];
    for (size_t i = 8; i < words.size(); i++)
        name += " " + words[i];
    name = name.substr(0, name.find('@'));
    if (words[3] == "OBJECT")
        variables.try_emplace(address, Symbol{address + size, name});
    if (words[3] != "FUNC")
        return;
    // Of a function's names, the shortest is the one that programs call.
    Symbol &function = functions[address];
    if (function.name.empty() || name.size() < function.name.size())
        function = {address + size, name};
    if (const auto found = allocator.find(name); found != allocator.end())
        calls[address] = found->second;
}

void
ElfFile::readRules()
{
    rules[0] = {};
    bool inFunction = false;
    size_t rbpColumn = 0;
    const auto visit = [&](const Words &words) {
        if (words.size() >= 4 && words[3] == "CIE") {
            inFunction = false;
        } else if (words.size() >= 6 && words[3] == "FDE") {
            inFunction = true;
            const std::string &range = words[5]; // pc=START..END
            rules[hex(range.substr(3))] = {Rule::Rsp, 8, 0};
            rules.try_emplace(hex(range.substr(range.rfind('.') + 1)));
        } else if (words[0] == "LOC") {
            const auto rbp = std::find(words.begin(), words.end(), "rbp");
            rbpColumn = rbp == words.end() ? 0 : rbp - words.begin();
        } else if (inFunction && words.size() > rbpColumn &&
                   words.size() >= 3 && words[0].size() == 16) {
            const std::string base = words[1].substr(0, 3);
            Rule &rule = rules[hex(words[0])] = {};
            if (words.back() != "c-8" || (base != "rsp" && base != "rbp"))
                return;
            rule = {base == "rsp" ? Rule::Rsp : Rule::Rbp, offsetIn(words[1]),
                    rbpColumn ? offsetIn(words[rbpColumn]) : 0};
        }
    };
    forEachLine(readelf({"--debug-dump=frames-interp,no-follow-links", path}),
                visit);
}

std::optional<uint64_t>
ElfFile::addressOfCode(uint64_t offset) const
{
    for (const Segment &segment : code) {
        if (offset + pageBytes > segment.offset &&
            offset < segment.offset + segment.bytes)
            return segment.address + offset - segment.offset;
    }
    return std::nullopt;
}

HeapCall
ElfFile::callAt(uint64_t address) const
{
    const auto found = calls.find(address);
    return found == calls.end() ? HeapCall::None : found->second;
}

std::string
ElfFile::functionAt(uint64_t address) const
{
    auto after = functions.upper_bound(address);
    if (after == functions.begin() || (--after)->second.end <= address)
        return "";
    return after->second.name;
}

ElfFile::Rule
ElfFile::ruleAt(uint64_t address)
{
    if (rules.empty())
        readRules();
    return std::prev(rules.upper_bound(address))->second;
}

} // namespace pccsim
