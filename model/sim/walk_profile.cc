#include "model/sim/walk_profile.hh"

#include <map>
#include <sstream>

namespace pccsim
{

namespace
{

constexpr unsigned regionBits = 47 - levelShift(1);

} // namespace

void
WalkProfile::count(uint64_t time, PhysAddr root, VirtAddr address)
{
    while (time >> spanShift >= maxSpans) {
        std::vector<Span> merged((spans.size() + 1) / 2);
        for (size_t i = 0; i < spans.size(); i++) {
            for (const auto &[key, walks] : spans[i])
                merged[i / 2][key] += walks;
        }
        spans = std::move(merged);
        spanShift++;
    }
    const size_t span = time >> spanShift;
    if (span >= spans.size())
        spans.resize(span + 1);
    spans[span][raw(root) >> levelShift(0) << regionBits |
                pageNumber(address, PageSize::Huge)]++;
}

std::string
WalkProfile::csv() const
{
    std::ostringstream out;
    out << "start,end,root,address,walks\n";
    for (size_t i = 0; i < spans.size(); i++) {
        const std::map<uint64_t, uint64_t> sorted(spans[i].begin(),
                                                  spans[i].end());
        for (const auto &[key, walks] : sorted) {
            const uint64_t region = key & ((uint64_t{1} << regionBits) - 1);
            out << (i << spanShift) << ',' << ((i + 1) << spanShift) << ','
                << (key >> regionBits << levelShift(0)) << ','
                << region * bytesOf(PageSize::Huge) << ',' << walks << '\n';
        }
    }
    return out.str();
}

} // namespace pccsim
