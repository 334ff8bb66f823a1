#include "model/base/json_table.hh"

#include <nlohmann/json.hpp>

namespace pccsim
{

using Json = nlohmann::ordered_json;

struct JsonTable::Node
{
    Json value;
    std::string path;

    [[noreturn]] void
    refuse(const std::string &name, const std::string &reason) const
    {
        throw std::invalid_argument("the setting " + path + name + reason);
    }

    const Json &
    at(const std::string &name) const
    {
        if (!value.contains(name))
            refuse(name, " is missing");
        return value[name];
    }

    unsigned
    indexOf(const std::string &name, const std::string &word,
            const Strings &options) const
    {
        const auto found = std::find(options.begin(), options.end(), word);
        if (found == options.end())
            refuse(name,
                   ": '" + word + "' is none of " + Json(options).dump());
        return found - options.begin();
    }
};

JsonTable::JsonTable(const std::string &json)
    : node(new Node{Json::parse(json), ""})
{}

JsonTable
JsonTable::operator[](const std::string &name) const
{
    JsonTable nested = *this;
    nested.node.reset(new Node{node->at(name), node->path + name + "."});
    return nested;
}

JsonTable::Strings
JsonTable::names() const
{
    Strings names;
    for (const auto &item : node->value.items())
        names.push_back(item.key());
    return names;
}

template <class Value>
Value
JsonTable::get(const std::string &name) const
{
    const Json &given = node->at(name);
    try {
        // The library would silently truncate a number that does not fit.
        if (auto value = given.get<Value>(); Json(value) == given)
            return value;
    } catch (const Json::type_error &) {
    }
    node->refuse(name, " cannot be " + given.dump());
}

unsigned
JsonTable::oneOf(const std::string &name, const Strings &options) const
{
    return node->indexOf(name, get<std::string>(name), options);
}

unsigned
JsonTable::setOf(const std::string &name, const Strings &options) const
{
    unsigned set = 0;
    for (const std::string &word : get<Strings>(name))
        set |= 1U << node->indexOf(name, word, options);
    return set;
}

template bool JsonTable::get(const std::string &) const;
template int JsonTable::get(const std::string &) const;
template unsigned JsonTable::get(const std::string &) const;
template uint64_t JsonTable::get(const std::string &) const;
template double JsonTable::get(const std::string &) const;
template std::string JsonTable::get(const std::string &) const;
template std::vector<uint64_t> JsonTable::get(const std::string &) const;
template JsonTable::Strings JsonTable::get(const std::string &) const;

} // namespace pccsim
