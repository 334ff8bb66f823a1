#include "model/mmu/load.hh"

#include <dlfcn.h>

#include <charconv>

#include "model/pcc.hh"

namespace pccsim
{

namespace
{

/** What differs between the two interfaces. */
struct Interface
{
    std::string name;
    std::string group;  // of its settings
    std::string symbol; // in the names that its macro exports
    std::string macro;
    unsigned version;
};

class GivenSettings final : public TrackerSettings
{
  public:
    GivenSettings(const Interface &kind, const std::vector<std::string> &pairs)
        : kind(kind)
    {
        for (const std::string &pair : pairs) {
            const size_t equals = pair.find('=');
            unread[pair.substr(0, equals)] = pair.substr(equals + 1);
        }
        given = unread;
    }

    uint64_t
    number(const std::string &name, uint64_t otherwise, uint64_t least,
           uint64_t most) override
    {
        const std::string word = text(name, std::to_string(otherwise));
        const char *last = word.data() + word.size();
        uint64_t value = 0;
        const auto [end, error] = std::from_chars(word.data(), last, value);
        if (error != std::errc{} || end != last || value < least ||
            value > most) {
            throw std::invalid_argument(
                kind.group + ".settings." + name +
                " must be a whole number from " + std::to_string(least) +
                " to " + std::to_string(most) + ", not '" + word + "'");
        }
        return value;
    }

    std::string
    text(const std::string &name, const std::string &otherwise) override
    {
        known += " " + name;
        unread.erase(name);
        return given.count(name) ? given[name] : otherwise;
    }

    void
    refuseUnread() const
    {
        if (!unread.empty()) {
            throw std::invalid_argument(
                "the " + kind.name + " has no setting '" +
                unread.begin()->first + "'; it reads:" + known);
        }
    }

  private:
    const Interface &kind;
    std::map<std::string, std::string> given;
    std::map<std::string, std::string> unread;
    std::string known;
};

template <class Plugin>
std::unique_ptr<Plugin>
load(const Interface &kind, const std::string &path,
     const std::vector<std::string> &settings)
{
    void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        throw std::invalid_argument(dlerror());
    const auto *version = static_cast<const unsigned *>(
        dlsym(library, ("pccsim_" + kind.symbol + "_version").c_str()));
    const auto make = reinterpret_cast<Plugin *(*)(TrackerSettings &)>(
        dlsym(library, ("pccsim_make_" + kind.symbol).c_str()));
    if (version && *version != kind.version) {
        throw std::invalid_argument(
            "the " + kind.name + " was built for interface " +
            std::to_string(*version) + ", and this is " +
            std::to_string(kind.version) + "; build it again");
    }
    if (!version || !make)
        throw std::invalid_argument("the " + kind.name +
                                    "'s file lacks the line " + kind.macro +
                                    "(YourClass)");

    GivenSettings given(kind, settings);
    std::unique_ptr<Plugin> plugin(make(given));
    given.refuseUnread();
    return plugin;
}

} // namespace

std::unique_ptr<Tracker>
makeTracker(const JsonTable &hardware)
{
    const JsonTable pcc = hardware["pcc"];
    const auto library = pcc.get<std::string>("tracker");
    if (library.empty())
        return std::make_unique<Pcc>(PccConfig::read(pcc));
    return load<Tracker>(
        {"tracker", "tracker", "tracker", "PCCSIM_TRACKER", trackerVersion},
        library, pcc.get<JsonTable::Strings>("tracker_settings"));
}

std::unique_ptr<MmuPlugin>
loadMmuPlugin(const std::string &library, const JsonTable::Strings &settings)
{
    return load<MmuPlugin>({"MMU plug-in", "mmu", "mmu_plugin",
                            "PCCSIM_MMU_PLUGIN", mmuPluginVersion},
                           library, settings);
}

} // namespace pccsim
