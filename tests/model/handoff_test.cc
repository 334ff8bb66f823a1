// Tests what a hand-off relies on, and the walk profile.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "model/sim/platform.hh"
#include "model/sim/snapshot.hh"
#include "qemu-ext/recent_lines.hh"
#include "tests/model/fixtures.hh"

using namespace pccsim;
namespace fs = std::filesystem;

namespace
{

using Memory = std::map<uint64_t, std::vector<uint8_t>>;

struct Snapshots : testing::Test
{
    Snapshots()
    {
        fs::create_directory(folder);
    }
    ~Snapshots() override
    {
        fs::remove_all(folder);
    }

    /** The guest's memory is two ranges of 64 pages, as two nodes' are. */
    Memory
    read(const fs::path &name) const
    {
        constexpr uint64_t half = 64 * page4k;
        auto *host = static_cast<uint8_t *>(
            mmap(nullptr, 2 * half, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        const auto find = [&](PhysAddr at) {
            return std::pair(host + (raw(at) + half) % (2 * half),
                             half - raw(at) % half);
        };
        readSnapshot(folder / name, find);
        Memory memory;
        for (uint64_t at = 0; at < 2 * half; at += page4k) {
            const uint8_t *bytes = find(PhysAddr{at}).first;
            if (std::count(bytes, bytes + page4k, 0) != page4k)
                memory[at].assign(bytes, bytes + page4k);
        }
        munmap(host, 2 * half);
        return memory;
    }

    fs::path folder =
        fs::temp_directory_path() / ("snapshots-" + std::to_string(getpid()));
};

struct Recorder : Engine
{
    bool
    readMemory(PhysAddr, void *, size_t) override
    {
        return true;
    }

    bool
    writeMemory(PhysAddr, const void *, size_t) override
    {
        return true;
    }

    void
    interrupt(unsigned, uint8_t) override
    {
        interrupts++;
    }

    void
    announce(Event event) override
    {
        events.push_back(event);
    }

    unsigned interrupts = 0;
    std::vector<Event> events;
};

} // namespace

TEST_F(Snapshots, ShareUnchangedPagesAndHoldNoZeros)
{
    SnapshotWriter writer(folder);
    Memory memory;
    for (const uint64_t page : {0, 2, 58, 59, 60, 61, 62, 63, 64, 65, 66}) {
        memory[page * page4k].assign(page4k, page + 1);
        writer.setPage(PhysAddr{page * page4k}, memory[page * page4k].data());
    }
    writer.finish("a", {});
    const Memory first = memory;
    memory[0][7] = 200;
    writer.setPage(PhysAddr{0}, memory[0].data());
    memory.erase(2 * page4k);
    writer.setPage(PhysAddr{2 * page4k}, std::vector<uint8_t>(page4k).data());
    writer.finish("b", {});
    EXPECT_EQ(read("a"), first);
    EXPECT_EQ(read("b"), memory);
    EXPECT_EQ(fs::file_size(folder / "pages.0"), 11 * page4k);
    // The earlier page's number, a bit for each word, and the one new word.
    EXPECT_EQ(fs::file_size(folder / "patches.0"), 8 + 64 + 8);
}

TEST_F(Snapshots, ReadBackWhateverWordsChangeInEachRun)
{
    for (const char *run : {"first", "second"}) {
        fs::create_directory(folder / run);
        const bool borrows = run[0] == 's';
        for (const std::string name : {"pages.0", "patches.0", "hashes.0"}) {
            if (borrows) {
                fs::create_hard_link(folder / "first" / name,
                                     folder / run / name);
            }
        }
        SnapshotWriter writer(folder / run);
        std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp)
        Memory memory;
        for (int step = 0; step < 40; step++) {
            for (uint64_t page = 0; page < 100; page++) {
                std::vector<uint8_t> &bytes = memory[page * page4k];
                bytes.resize(page4k, 1);
                // The second run parts from the first half-way through.
                for (uint64_t left = random() % (page + 1); left; left--)
                    bytes[random() % page4k] = step + (borrows && step > 20);
                writer.setPage(PhysAddr{page * page4k}, bytes.data());
            }
            writer.finish(std::to_string(step), {});
            ASSERT_EQ(read(fs::path(run) / std::to_string(step)), memory);
        }
    }
    EXPECT_LT(fs::file_size(folder / "first/pages.0"), 2000 * page4k);
    EXPECT_LT(fs::file_size(folder / "second/patches.1"),
              fs::file_size(folder / "first/patches.0") / 2);
    fs::resize_file(folder / "first/patches.0", 100);
    EXPECT_THROW(read("first/39"), std::invalid_argument);
}

TEST_F(Snapshots, BorrowThePagesOfAnotherRun)
{
    const Memory memory = {{0, std::vector<uint8_t>(page4k, 1)},
                           {page4k, std::vector<uint8_t>(page4k, 2)}};
    SnapshotWriter first(folder);
    first.setPage(PhysAddr{9 * page4k}, memory.at(page4k).data());
    first.finish("a", {});
    fs::create_directory(folder / "other");
    fs::rename(folder / "pages.0", folder / "other/pages.0");
    fs::rename(folder / "hashes.0", folder / "other/hashes.0");

    SnapshotWriter second(folder / "other");
    for (const auto &[address, bytes] : memory)
        second.setPage(PhysAddr{address}, bytes.data());
    second.finish("b", {});
    EXPECT_EQ(read("other/b"), memory);
    EXPECT_EQ(fs::file_size(folder / "other/pages.1"), page4k);
    EXPECT_THROW(read("a"), std::invalid_argument);
}

TEST_F(Snapshots, StoreAGrowingHistoryOnlyOnce)
{
    SnapshotWriter writer(folder);
    Snapshot snapshot;
    PluginHistory::Part &part =
        snapshot.cores.emplace_back().plugin.emplace_back();
    for (const char *name : {"a", "b"}) {
        for (size_t i = 0; i < 3 * 512 + 7; i++)
            part.calls.put(part.calls.words.size() + 1);
        writer.finish(name, snapshot);
        const Snapshot back = readSnapshot(folder / name, nullptr);
        EXPECT_EQ(back.cores.at(0).plugin.at(0).calls.words, part.calls.words);
    }
    // Only the first snapshot's last page, which was not full, is repeated.
    EXPECT_EQ(fs::file_size(folder / "pages.0"), (7 + 1) * page4k);
}

TEST_F(Snapshots, AreRefusedWhereverTheyAreCut)
{
    SnapshotWriter writer(folder);
    writer.setPage(PhysAddr{0}, std::vector<uint8_t>(page4k, 1).data());
    writer.finish("a", {9, {{1, 2}}, {{PhysAddr{64}, 1, true}}});
    for (uintmax_t size = fs::file_size(folder / "a"); size--;) {
        fs::resize_file(folder / "a", size);
        EXPECT_THROW(read("a"), std::invalid_argument);
    }
}

TEST_F(Snapshots, WakeupsSayWhoWokeWhomAndSkipAMomentsWaking)
{
    TestCore program;
    TestCore policy;
    const std::vector<Core *> cores = {&program.core, &policy.core};
    Measurement roi(cores);
    Wakeups wakeups(cores, roi);
    wakeups.recordTo(folder / "wakeups");
    roi.start();
    policy.core.kernelAccount = Account::Policy;
    program.core.counters[Counters::Instructions] = 7;
    policy.core.counters[Counters::PolicyInstructions] = 100;
    wakeups.halted(0);
    policy.core.counters[Counters::PolicyInstructions] = 150;
    wakeups.woke(0); // by its own timer
    wakeups.halted(0);
    policy.core.counters[Counters::PolicyInstructions] = 190;
    wakeups.sentInterrupt(1);
    wakeups.halted(1);
    wakeups.woke(0);
    wakeups.halted(0);
    wakeups.flush();

    std::array<std::array<uint64_t, 19>, 2> rows{};
    ASSERT_EQ(fs::file_size(folder / "wakeups"), sizeof(rows));
    std::ifstream(folder / "wakeups", std::ios::binary)
        .read(reinterpret_cast<char *>(rows.data()), sizeof(rows));
    const std::array<uint64_t, 19> waited = {1, 0, 1, 7, 0, 0, 0,
                                             0, 0, 0, 0, 0, 0, 90};
    EXPECT_EQ(rows[0], waited);
    EXPECT_EQ(rows[1][0], 2U); // only a timer can wake either
}

TEST(SleepTimer, CountsOnlyWhileEveryCoreIsHalted)
{
    TestCore first;
    TestCore second;
    const std::vector<Core *> cores = {&first.core, &second.core};
    SleepTimer timer(cores);
    const auto at = [&](uint64_t time, unsigned core, bool halted) {
        timer.setHalted(core, halted, [time] { return time; });
    };
    at(100, 0, true);
    at(130, 1, true);
    at(150, 1, true);
    at(200, 0, false);
    at(260, 1, false);
    EXPECT_EQ(first.core.counters[Counters::SleepCycles], 70U);
    EXPECT_EQ(second.core.counters[Counters::SleepCycles], 0U);
}

TEST(Rendezvous, NeedsEveryCoreWithinOneRequest)
{
    Recorder engine;
    TestCore a;
    TestCore b;
    const std::vector<Core *> cores = {&a.core, &b.core};
    Rendezvous rendezvous(engine, cores);
    rendezvous.request();
    rendezvous.arrive(0, 100);
    rendezvous.arrive(0, PCC_PARK_GIVE_UP);
    rendezvous.arrive(1, 110);
    rendezvous.request();
    rendezvous.arrive(1, 130);
    EXPECT_EQ(engine.events, std::vector{Engine::Event::ParkFailed});
    rendezvous.arrive(0, 120);
    EXPECT_EQ(engine.events.back(), Engine::Event::Parked);
    EXPECT_EQ(rendezvous.tsc, 130U);
    EXPECT_EQ(engine.interrupts, 4U);
}

TEST(Platform, ALoadedMachineGivesTheSavedOnesReport)
{
    Recorder engine;
    TestCore before;
    Platform saved(engine, "");
    saved.cores = {&before.core};
    saved.writeMsr(0, PCC_MSR_OWNER, raw(testRoot) | 1);
    saved.writeMsr(0, PCC_MSR_MEASURE, 1);
    before.tables.map(0, 0, PageSize::Base);
    before.touch(0);
    before.core.counters[Counters::Instructions] = 7;
    saved.marker(0, PCC_M5OP_WORK_END);
    State state;
    saved.saveMachine(state);

    TestCore after;
    Platform loaded(engine, "");
    loaded.cores = {&after.core};
    loaded.loadMachine(state);
    const std::string report = loaded.roi.report();
    EXPECT_EQ(report, saved.roi.report());
    EXPECT_NE(report.find(R"("counters":{"instructions":7,)"), report.npos);
}

TEST(RecentLines, GivesTheLastLinesOldestFirst)
{
    std::mt19937_64 rng(1);
    RecentLines recentLines(40);
    std::vector<uint64_t> order;
    for (int i = 0; i < 2000; i++) {
        const uint64_t address = 64 * (rng() % 300);
        recentLines.touch(PhysAddr{address + 8}, 0, false);
        order.erase(std::remove(order.begin(), order.end(), address),
                    order.end());
        order.push_back(address);
    }
    std::vector<uint64_t> found;
    for (const WarmLine &line : recentLines.newest(40))
        found.push_back(raw(line.address));
    EXPECT_EQ(found, std::vector(order.end() - 40, order.end()));
}

TEST(RecentLines, LeavesOutOnlyAUseThatAddsNothing)
{
    RecentLines lines(1000);
    for (const uint64_t address : {64, 128, 64})
        lines.touchUnlessRecent(PhysAddr{address}, 0, false);
    EXPECT_EQ(lines.newest(2).back().address, PhysAddr{128});
    lines.touchUnlessRecent(PhysAddr{64}, 0, true);
    EXPECT_EQ(lines.newest(2).back().address, PhysAddr{64});
    EXPECT_TRUE(lines.newest(2).back().dirty);
}

TEST(RecentLines, KeepsALineDirtyUntilItWouldHaveBeenEvicted)
{
    RecentLines recentLines(1000);
    const auto dirty_after = [&](uint64_t first, uint64_t others) {
        for (uint64_t line = first; line < first + others; line++)
            recentLines.touch(PhysAddr{64 * line}, 0, false);
        recentLines.touch(PhysAddr{0}, 0, false);
        return recentLines.newest(1)[0].dirty;
    };
    recentLines.touch(PhysAddr{0}, 0, true);
    EXPECT_TRUE(dirty_after(1, 900));
    EXPECT_TRUE(dirty_after(1000, 900));
    EXPECT_FALSE(dirty_after(2000, 1100));
}

TEST(RecentLines, GivesALineToEachSocketThatReadItSinceTheLastStore)
{
    RecentLines recentLines(1000, {0, 0, 1, 1, 2, 2, 3, 3});
    using Holders = std::vector<std::pair<int, bool>>;
    const auto after = [&](unsigned core, bool store) {
        recentLines.touch(PhysAddr{4096}, core, store);
        Holders holders;
        for (const auto &[address, holder, dirty] : recentLines.newest(10)) {
            EXPECT_EQ(raw(address), 4096);
            holders.emplace_back(holder, dirty);
        }
        return holders;
    };
    EXPECT_EQ(after(0, true), (Holders{{0, true}}));
    EXPECT_EQ(after(7, false), (Holders{{0, false}, {7, false}}));
    EXPECT_EQ(after(1, false), (Holders{{7, false}, {1, false}}));
    EXPECT_EQ(after(2, true), (Holders{{2, true}}));
}

TEST(WalkProfile, LosesNoWalkAsItsSpansMerge)
{
    WalkProfile profile;
    for (uint64_t time = 0; time < 1 << 20; time += 1024)
        profile.count(time, testRoot, VirtAddr{page1g + 5});
    const std::string text = profile.csv();
    EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 129);
    EXPECT_NE(text.find("\n8192,16384,4096,1073741824,8\n"), text.npos);
}
