// Saves and loads a part of the model, for checkpoints and snapshots. The part
// lists its members once, in archive(), so the two directions cannot disagree.

#ifndef PCCSIM_MODEL_BASE_ARCHIVE_HH
#define PCCSIM_MODEL_BASE_ARCHIVE_HH

#include <array>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <type_traits>
#include <unordered_map>

#include "model/base/state.hh"

namespace pccsim
{

struct Archive
{
    enum Direction : uint8_t { Save, Load };

    State &state;
    Direction direction;

    template <class... Values>
    void
    operator()(Values &...values)
    {
        (transfer(values), ...);
    }

  private:
    template <class Value>
    void
    transfer(Value &value)
    {
        if constexpr (std::is_scalar_v<Value>)
            direction == Save ? state.put(value) : state.get(value);
        else if constexpr (std::is_abstract_v<Value>) // a Tracker
            direction == Save ? value.save(state) : value.load(state);
        else
            value.archive(*this);
    }

    void
    transfer(double &number)
    {
        uint64_t bits = 0;
        std::memcpy(&bits, &number, sizeof(bits));
        transfer(bits);
        std::memcpy(&number, &bits, sizeof(bits));
    }

    void
    transfer(std::string &text)
    {
        if (direction == Save)
            state.putText(text);
        else
            text = state.nextText();
    }

    template <class First, class Second>
    void
    transfer(std::pair<First, Second> &pair)
    {
        (*this)(pair.first, pair.second);
    }

    template <class Item>
    void
    transfer(std::vector<Item> &items)
    {
        size_t size = items.size();
        transfer(size);
        items.resize(size);
        for (Item &item : items)
            transfer(item);
    }

    template <class Item, size_t size>
    void
    transfer(std::array<Item, size> &items)
    {
        for (Item &item : items)
            transfer(item);
    }

    template <class Value>
    void
    transfer(std::optional<Value> &value)
    {
        bool present = value.has_value();
        transfer(present);
        if (direction == Load)
            value = present ? std::optional(Value{}) : std::nullopt;
        if (value)
            transfer(*value);
    }

    template <class Item, class Table>
    void
    transferAsList(Table &table)
    {
        std::vector<Item> items(table.begin(), table.end());
        transfer(items);
        if (direction == Load)
            table = Table(items.begin(), items.end());
    }

    template <class Key, class Value>
    void
    transfer(std::map<Key, Value> &table)
    {
        transferAsList<std::pair<Key, Value>>(table);
    }

    template <class Key, class Value>
    void
    transfer(std::unordered_map<Key, Value> &table)
    {
        transferAsList<std::pair<Key, Value>>(table);
    }

    template <class Item>
    void
    transfer(std::set<Item> &items)
    {
        transferAsList<Item>(items);
    }
};

} // namespace pccsim

#endif // PCCSIM_MODEL_BASE_ARCHIVE_HH
