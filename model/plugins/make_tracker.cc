#include "model/plugins/make_tracker.hh"

#include <dlfcn.h>

#include <charconv>

#include "model/plugins/pcc.hh"

namespace pccsim
{

namespace
{

class GivenSettings final : public TrackerSettings
{
  public:
    explicit GivenSettings(const std::vector<std::string> &pairs)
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
                "tracker.settings." + name + " must be a whole number from " +
                std::to_string(least) + " to " + std::to_string(most) +
                ", not '" + word + "'");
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
            throw std::invalid_argument("the tracker has no setting '" +
                                        unread.begin()->first +
                                        "'; it reads:" + known);
        }
    }

  private:
    std::map<std::string, std::string> given;
    std::map<std::string, std::string> unread;
    std::string known;
};

std::unique_ptr<Tracker>
loadTracker(const std::string &path, const std::vector<std::string> &settings)
{
    void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library)
        throw std::invalid_argument(dlerror());
    const auto *version = static_cast<const unsigned *>(
        dlsym(library, "pccsim_tracker_version"));
    const auto make = reinterpret_cast<Tracker *(*)(TrackerSettings &)>(
        dlsym(library, "pccsim_make_tracker"));
    if (version && *version != trackerVersion) {
        throw std::invalid_argument(
            "the tracker was built for interface " + std::to_string(*version) +
            ", and this is " + std::to_string(trackerVersion) +
            "; build it again");
    }
    if (!version || !make)
        throw std::invalid_argument("the tracker's file lacks the line "
                                    "PCCSIM_TRACKER(YourClass)");

    GivenSettings given(settings);
    std::unique_ptr<Tracker> tracker(make(given));
    given.refuseUnread();
    return tracker;
}

} // namespace

std::unique_ptr<Tracker>
makeTracker(const JsonTable &hardware)
{
    const JsonTable pcc = hardware["pcc"];
    const auto library = pcc.get<std::string>("tracker");
    if (library.empty())
        return std::make_unique<Pcc>(PccConfig::read(pcc));
    return loadTracker(library,
                       pcc.get<JsonTable::Strings>("tracker_settings"));
}

} // namespace pccsim
