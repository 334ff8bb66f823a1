// Small operations on one word of a text file, such as reading it as a number.

#ifndef PCCSIM_TOOLS_GRAPH_WORDS_HH
#define PCCSIM_TOOLS_GRAPH_WORDS_HH

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace graphs
{

/** Whether the character can stand between two words. */
inline bool
isGap(char c)
{
    return c == ' ' || c == '\t' || c == ',' || c == ';' || c == '"';
}

inline bool
isCommentMark(char c)
{
    return c == '#' || c == '%';
}

inline bool
startsWith(std::string_view text, std::string_view start)
{
    return text.substr(0, start.size()) == start;
}

inline std::string_view
trimmed(std::string_view text, std::string_view padding)
{
    text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
    return text.substr(0, text.find_last_not_of(padding) + 1);
}

inline std::string
lowered(std::string_view text)
{
    std::string result(text);
    for (char &c : result)
        c = static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
    return result;
}

/** Whether the word is one of those that spaces separate in `list`. */
inline bool
among(const std::string &word, const std::string &list)
{
    return (' ' + list + ' ').find(' ' + word + ' ') != list.npos;
}

/** The word as a message shows it. */
inline std::string
inQuotes(std::string_view word)
{
    return "'" + std::string(word.substr(0, 40)) + "'";
}

template <class Number>
std::optional<Number>
parsed(std::string_view word)
{
    if (startsWith(word, "+"))
        word.remove_prefix(1);
    const char *end = word.data() + word.size();
    Number value{};
    const auto [stop, error] = std::from_chars(word.data(), end, value);
    if (error != std::errc() || stop != end)
        return std::nullopt;
    return value;
}

inline std::optional<double>
asReal(std::string_view word)
{
    const auto value = parsed<double>(word);
    return value && std::isfinite(*value) ? value : std::nullopt;
}

/**
 * Reads 12, and also pandas' 12.0, NumPy's 1.200000e+01 and R's 1e+05. It does
 * not read 1.23457e+06, whose last digits have been rounded away.
 */
inline std::optional<uint64_t>
asWhole(std::string_view word)
{
    if (const auto value = parsed<uint64_t>(word))
        return value;
    const size_t point = word.find('.');
    if (point != word.npos &&
        word.find_first_not_of('0', point + 1) == word.npos)
        return parsed<uint64_t>(word.substr(0, point));
    const size_t exponent = word.find_first_of("eE");
    const double value = asReal(word).value_or(-1);
    if (exponent == word.npos || value < 0 || value >= 0x1p53 ||
        value != std::floor(value))
        return std::nullopt;
    const size_t needed = std::to_string(uint64_t(value)).size();
    const size_t given =
        std::count_if(word.begin(), word.begin() + exponent,
                      [](uint8_t c) { return std::isdigit(c); });
    // R uses an exponent only where that is shorter, and never rounds.
    if (given >= needed || (word.size() < needed && value <= INT32_MAX))
        return uint64_t(value);
    return std::nullopt;
}

} // namespace graphs

#endif // PCCSIM_TOOLS_GRAPH_WORDS_HH
