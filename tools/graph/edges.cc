// Parses edge weights, and scales them to whole numbers.

#include "tools/graph/edges.hh"

#include <sstream>

#include "tools/graph/memory.hh"

namespace graphs
{

namespace
{

/** Whether the mark at this place could group thousands, as in 12,345. */
bool
mayGroup(std::string_view cell, size_t at)
{
    const size_t end = cell.find_first_not_of("0123456789", at + 1);
    return at && cell[0] != '0' && std::min(end, cell.size()) == at + 4;
}

/** Rounds to the nearest whole number, but never down to zero. */
double
rounded(double value)
{
    const double nearest = std::round(value);
    return nearest == 0 && value != 0 ? std::copysign(1, value) : nearest;
}

/** Counts the weights that rounding would change by more than this share. */
uint64_t
countMoved(const std::vector<double> &weights, double scale, double share)
{
    return std::count_if(weights.begin(), weights.end(), [&](double weight) {
        weight *= scale;
        return std::abs(rounded(weight) - weight) > share * std::abs(weight);
    });
}

/**
 * Chooses the least power of ten that makes every weight whole. GAP adds up a
 * path's weights in 32 bits, so the heaviest passes ten million only if the
 * light ones would otherwise be off by more than 1%.
 */
double
chooseScale(const std::vector<double> &weights)
{
    double heaviest = 0;
    for (const double weight : weights)
        heaviest = std::max(heaviest, std::abs(weight));
    double scale = 1;
    while (10 * scale * heaviest <= INT32_MAX &&
           countMoved(weights, scale, scale * heaviest > 1e6 ? 0.01 : 1e-12))
        scale *= 10;
    if (scale == 1 && !countMoved(weights, 1, 1e-12))
        return 1;
    std::ostringstream note;
    note.precision(10);
    note << "the weights are multiplied by " << scale
         << " and kept as whole numbers, so divide distances by " << scale;
    if (const uint64_t moved = countMoved(weights, scale, 0.01))
        note << "; rounding changes " << moved << " of them by more than 1%";
    reportNote(note.str());
    return scale;
}

} // namespace

void
Edges::reserve(uint64_t count, bool weighted)
{
    weighted &= options.weight != "none";
    count *= 1 + mirrored;
    requireRoom(vertices, count, weighted, true);
    // An edge list's count is an estimate, and growing would copy the list.
    ends.reserve(count + count / 16);
    weights.reserve(weighted ? ends.capacity() : 0);
}

void
Edges::addWeight(std::string_view cell, char separator)
{
    if (options.weight == "none")
        return;
    const char decimal = options.decimal == "comma" ? ',' : '.';
    std::string plain;
    for (size_t at = 0; at < cell.size(); at++) {
        const char c = cell[at];
        const bool mark = c == '.' || c == ',';
        // Files with semicolons come from countries that write 1.234,5.
        if (mark && options.decimal.empty() &&
            (c == ',' || separator == ';') && mayGroup(cell, at))
            lines.fail("the mark in the weight " + inQuotes(cell) +
                       " may start a fraction or group thousands" +
                       advice(":decimal=point or :decimal=comma"));
        if (!mark || c == decimal || !mayGroup(cell, at))
            plain += mark ? '.' : c;
    }
    const auto weight = asReal(plain);
    if (!weight || std::abs(*weight) > INT32_MAX)
        lines.fail(
            (cell.empty()
                 ? "the weight is missing"
                 : inQuotes(cell) + " is not a weight that fits in 32 bits") +
            advice(":weight=none", "to drop the weights"));
    weights.push_back(*weight);
}

void
Edges::addReverse(size_t index)
{
    ends.push_back({ends[index].second, ends[index].first});
    if (!weights.empty())
        weights.push_back(weights[index]);
}

Graph
Edges::build()
{
    const double scale = chooseScale(weights);
    for (size_t i = 0, count = ends.size(); mirrored && i < count; i++)
        addReverse(i);
    std::vector<int32_t> whole(weights.size());
    std::transform(weights.begin(), weights.end(), whole.begin(),
                   [&](double weight) { return rounded(weight * scale); });
    weights = std::vector<double>();
    return {vertices, ends, whole};
}

} // namespace graphs
