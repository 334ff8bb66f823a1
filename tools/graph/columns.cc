// Recognises the names that people give to the columns of an edge list.

#include "tools/graph/columns.hh"

namespace graphs
{

namespace
{

using Names = std::vector<std::string>;
using Places = std::vector<size_t>;

/**
 * An Id may number the edges or be a vertex. An Amount may be a weight, but is
 * never a vertex, and an Other is neither.
 */
enum class Role { Unknown, Source, Target, Weight, Type, Id, Amount, Other };

/** The name in lower case, without punctuation or a unit such as "(km)". */
std::string
plainName(const std::string &name)
{
    std::string plain;
    for (const char c :
         lowered(name.substr(0, name.find_first_of("([#", 1)))) {
        if (std::isalnum(static_cast<uint8_t>(c)) || c & 0x80)
            plain += c;
    }
    return plain;
}

/** Takes "from" out of FromNodeId, node_from and the like. */
std::string
stemOf(const std::string &name)
{
    std::string stem = plainName(name);
    for (const std::string_view part : {"id", "index", "node", "vertex"}) {
        if (stem.size() <= part.size())
            continue;
        if (startsWith(stem, part))
            stem.erase(0, part.size());
        else if (stem.substr(stem.size() - part.size()) == part)
            stem.resize(stem.size() - part.size());
    }
    return stem;
}

Role
roleOf(const std::string &name)
{
    const std::string plain = plainName(name);
    const std::string stem = stemOf(name);
    // "start" and "end" alone may be times.
    if (among(stem, "source src from origin sender u") ||
        (stem == "start" && plain != stem))
        return Role::Source;
    if (among(stem, "target tgt dst dest destination to receiver v") ||
        (stem == "end" && plain != stem))
        return Role::Target;
    if (among(plain, "weight weights edgeweight wt w cost distance length"))
        return Role::Weight;
    if (among(plain, "rating score sign count value"))
        return Role::Amount;
    if (plain == "type")
        return Role::Type;
    // R calls a nameless column X, which may also be a vertex beside a Y.
    if (plain == "id" || name == "X")
        return Role::Id;
    // pandas and readr call a nameless column "Unnamed: 0" and "...1".
    if (plain.empty() || startsWith(plain, "unnamed") || name == "...1" ||
        among(plain, "index idx level0 rowid rowname edgeid key label time "
                     "timestamp ts t date year"))
        return Role::Other;
    return Role::Unknown;
}

Places
having(const Names &names, Role role)
{
    Places places;
    for (size_t i = 0; i < names.size(); i++) {
        if (roleOf(names[i]) == role)
            places.push_back(i);
    }
    return places;
}

[[noreturn]] void
refuse(const Table &table, const std::string &what, const std::string &keys)
{
    std::string listed;
    for (size_t i = 0; i < std::min<size_t>(table.names.size(), 12); i++)
        listed += (i ? ", " : " ") + inQuotes(table.names[i]);
    throw std::invalid_argument(
        "cannot tell which of the columns" + listed + " " + what +
        advice(keys, "with a name, or a number that counts from 1"));
}

/** The column that the user's `key` gives by its number or its name. */
size_t
find(const Table &table, const std::string &key, const std::string &value)
{
    const Names &names = table.names;
    const uint64_t number = asWhole(value).value_or(0);
    if (number && number <= std::max(table.cells.size(), names.size()))
        return number - 1;
    const auto matches = [&](const std::string &name) {
        return plainName(name) == plainName(value);
    };
    if (std::count_if(names.begin(), names.end(), matches) != 1)
        refuse(table, "is " + inQuotes(value), key + "=COLUMN");
    return std::find_if(names.begin(), names.end(), matches) - names.begin();
}

/** Whether the names go together as node1 and node2 do, or a and b. */
bool
isPair(const std::string &first, const std::string &second)
{
    std::string next = stemOf(first);
    if (next.empty() || !among({next.back()}, "1 2 a b i j x y"))
        return false;
    next.back()++;
    return next == stemOf(second);
}

/** The places of the source and the target, in that order. */
Places
endsByName(const Table &table)
{
    const Names &names = table.names;
    const Places targets = having(names, Role::Target);
    Places ends = having(names, Role::Source);
    const bool repeated = ends.size() > 1 || targets.size() > 1;
    ends.insert(ends.end(), targets.begin(), targets.end());
    // Without both names, the vertices are the two columns that are left.
    for (const Role role : {Role::Unknown, Role::Id}) {
        Places more = ends.size() < 2 ? having(names, role) : Places();
        if (ends.empty() && more.size() > 2 &&
            isPair(names[more[0]], names[more[1]]) &&
            !isPair(names[more[1]], names[more[2]]))
            more.resize(2);
        ends.insert(ends.end(), more.begin(), more.end());
    }
    if (repeated || ends.size() != 2)
        refuse(table, "hold the vertices", ":from=COLUMN:to=COLUMN");
    std::sort(ends.begin(), ends.end());
    if (roleOf(names[ends[0]]) == Role::Target ||
        roleOf(names[ends[1]]) == Role::Source)
        std::swap(ends[0], ends[1]);
    return ends;
}

/** Points out the first of these columns that could hold the weights. */
void
noteUnread(const Table &table, const Places &places)
{
    for (const size_t i : places) {
        const Role role =
            i < table.names.size() ? roleOf(table.names[i]) : Role::Unknown;
        if (asReal(table[i]) &&
            (role == Role::Unknown || role == Role::Amount)) {
            const std::string number = std::to_string(i + 1);
            return reportNote(
                "column " + number + " is not read" +
                advice(":weight=" + number, "if it holds the weights"));
        }
    }
}

} // namespace

bool
namesEnds(const Names &names)
{
    return !having(names, Role::Source).empty() &&
           !having(names, Role::Target).empty();
}

bool
isKnownName(const std::string &name)
{
    return roleOf(name) != Role::Unknown;
}

Columns::Columns(const Table &table, const Options &options, bool weighted)
{
    const Names &names = table.names;
    Places rest;
    for (size_t i = 0; i < table.cells.size(); i++) {
        if (!table[i].empty() && (i >= names.size() || !names[i].empty()))
            rest.push_back(i);
    }
    Places ends = {0, 1};
    guessed = options.from.empty() && names.empty();
    if (!options.from.empty())
        ends = {find(table, ":from", options.from),
                find(table, ":to", options.to)};
    else if (!guessed)
        ends = endsByName(table);
    else if (rest.size() > 1)
        ends = rest;
    from = ends[0];
    to = ends[1];
    if (const Places types = having(names, Role::Type); !types.empty())
        type = types[0];
    twoKinds = std::max(from, to) < names.size() &&
               among(stemOf(names[from]), "user customer author actor") &&
               among(stemOf(names[to]), "item movie product book song paper");

    Places named = having(names, Role::Weight);
    for (Places *places : {&rest, &named}) {
        const auto is_end = [&](size_t i) { return i == from || i == to; };
        places->erase(std::remove_if(places->begin(), places->end(), is_end),
                      places->end());
    }
    if (options.weight == "none") {
    } else if (!options.weight.empty()) {
        weight = find(table, ":weight", options.weight);
    } else if (named.size() == 1) {
        weight = named[0];
    } else if (!named.empty() || (weighted && rest.size() != 1)) {
        refuse(table, "holds the weight", ":weight=none or :weight=COLUMN");
    } else if (weighted) {
        weight = rest[0];
    } else {
        noteUnread(table, rest);
    }
    if (from == to || weight == from || weight == to)
        throw std::invalid_argument(
            ":from, :to and :weight must be different columns");
}

} // namespace graphs
