#include "qemu-ext/decode.hh"

#include <gtest/gtest.h>

using namespace pccsim;
using Op = Privileged::Op;

TEST(Decode, FindsControlRegisterWritesAndTheirSource)
{
    const auto cr3 = decode({0x41, 0x0f, 0x22, 0xdc}, 0); // mov %r12, %cr3
    EXPECT_EQ(cr3.value().op, Op::WriteCr3);
    EXPECT_EQ(cr3.value().base, 12);
    EXPECT_EQ(decode({0x0f, 0x22, 0xe7}, 0).value().op, Op::WriteCr4);
    EXPECT_EQ(decode({0x0f, 0x30}, 0).value().op, Op::Wrmsr);
}

TEST(Decode, FindsReadsOfTheClockButNotTheLoaders)
{
    const Code rdtsc{0x0f, 0x31}, lfence{0x0f, 0xae, 0xe8};
    constexpr uint64_t program = 0x401000, library = 0x7ffff7fe0000;
    EXPECT_EQ(clockReadBy(rdtsc, {}, program), ClockRead::Yes);
    EXPECT_EQ(clockReadBy(rdtsc, lfence, library), ClockRead::Yes);
    EXPECT_EQ(clockReadBy({0x0f, 0x01, 0xf9}, {}, library), ClockRead::Yes);
    EXPECT_EQ(clockReadBy(rdtsc, {}, library), ClockRead::No);
    EXPECT_EQ(clockReadBy({0x0f, 0x05}, {}, library),
              ClockRead::IfItsSystemCallDoes);
}

TEST(Decode, FindsInvlpgsOperand)
{
    // invlpg -8(%rbx,%rsi,4)
    const Privileged indexed =
        decode({0x0f, 0x01, 0x7c, 0xb3, 0xf8}, 0).value();
    EXPECT_EQ(indexed.op, Op::Invlpg);
    EXPECT_EQ(std::tie(indexed.base, indexed.index, indexed.scale),
              std::make_tuple(3, 6, 2));
    EXPECT_EQ(indexed.offset, uint64_t(-8));
    // invlpg 16(%rip)
    EXPECT_EQ(decode({0x0f, 0x01, 0x3d, 16}, 0x1000).value().offset, 0x1010U);
}

TEST(Decode, FindsRepeatedStringInstructions)
{
    EXPECT_EQ(stringAccesses({0xf3, 0x48, 0xab}), 1U);       // rep stosq
    EXPECT_EQ(stringAccesses({0x66, 0xf3, 0xa5}), 2U);       // rep movsw
    EXPECT_EQ(stringAccesses({0xf2, 0xae}), 1U);             // repne scasb
    EXPECT_EQ(stringAccesses({0x48, 0xa5}), 0U);             // movsq
    EXPECT_EQ(stringAccesses({0xf3, 0x90}), 0U);             // pause
    EXPECT_EQ(stringAccesses({0xf3, 0x0f, 0xae, 0xc0}), 0U); // rdfsbase
}

TEST(Decode, FindsFastStrings)
{
    EXPECT_TRUE(isFastString({0xf3, 0x48, 0xab}));  // rep stosq
    EXPECT_TRUE(isFastString({0x66, 0xf3, 0xa5}));  // rep movsw
    EXPECT_FALSE(isFastString({0xa4}));             // movsb
    EXPECT_FALSE(isFastString({0xf3, 0xa6}));       // repe cmpsb
    EXPECT_FALSE(isFastString({0x67, 0xf3, 0xaa})); // rep stosb, with EDI
    EXPECT_FALSE(isFastString({0xf3, 0x64, 0xa4})); // rep movsb, from FS
}

TEST(Decode, IgnoresTheirNeighbours)
{
    EXPECT_FALSE(decode({0x0f, 0x01, 0xf8}, 0)); // swapgs
    EXPECT_FALSE(decode({0x0f, 0x20, 0xd8}, 0)); // mov %cr3, %rax
    EXPECT_FALSE(decode({0x0f, 0x22, 0xd0}, 0)); // mov %rax, %cr2
}

TEST(Decode, KnowsWhatCannotTouchMemory)
{
    EXPECT_TRUE(registersOnly({0x48, 0x01, 0xd8}));       // add %rbx, %rax
    EXPECT_TRUE(registersOnly({0x48, 0x8d, 0x04, 0x18})); // lea
    EXPECT_TRUE(registersOnly({0x3d, 1}));                // cmp $1, %eax
    EXPECT_TRUE(registersOnly({0x41, 0xbf, 1}));          // mov $1, %r15d
    EXPECT_FALSE(registersOnly({0x48, 0x01, 0x18}));      // add %rbx, (%rax)
    EXPECT_FALSE(registersOnly({0x8b, 0x05}));            // mov 0(%rip), %eax
    EXPECT_FALSE(registersOnly({0x50, 0xc3}));            // push %rax
    EXPECT_FALSE(registersOnly({0x2e, 0xc3}));            // a prefix, and ret
    EXPECT_FALSE(registersOnly({0x0f, 0xc3}));            // two-byte opcodes
}

TEST(Decode, FindsTheVectorAccessesThatQemuSplits)
{
    EXPECT_TRUE(isMadeInPieces({0xc5, 0xfc, 0x10})); // vmovups, 32 bytes
    EXPECT_TRUE(isMadeInPieces({0x64, 0xc4, 0xc1, 0x7c, 0x10})); // with %fs
    EXPECT_TRUE(isMadeInPieces({0xc4, 0xe2, 0x71, 0x8e}));       // vpmaskmovd
    EXPECT_FALSE(isMadeInPieces({0xc5, 0xf8, 0x10})); // vmovups, 16 bytes
    EXPECT_FALSE(isMadeInPieces({0xc4, 0xe2, 0xf5, 0x90})); // vpgatherdq
    EXPECT_FALSE(isMadeInPieces({0x48, 0x8b, 0xc5, 0xfc})); // mov
}

TEST(Decode, TellsTheKindsOfBranchApart)
{
    const std::vector<std::pair<Code, Branch::Kind>> cases = {
        {{0x75, 0xfe}, Branch::Conditional},
        {{0x2e, 0x0f, 0x8c}, Branch::Conditional},
        {{0xf2, 0xe9}, Branch::Jump},
        {{0x3e, 0xff, 0xe0}, Branch::IndirectJump}, // notrack jmp *%rax
        {{0xe8}, Branch::Call},
        {{0x41, 0xff, 0x14, 0x24}, Branch::IndirectCall}, // call *(%r12)
        {{0xf3, 0xc3}, Branch::Return},
        {{0xff, 0x30}, Branch::None}, // push (%rax)
        {{0x0f, 0x05}, Branch::None},
    };
    for (const auto &[code, kind] : cases)
        EXPECT_EQ(branchKind(code), kind);
}
