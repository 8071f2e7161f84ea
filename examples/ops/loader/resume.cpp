#include "ops/loader/resume.hpp"

#include <nlohmann/json.hpp>

#include "ops/core/text.hpp"

namespace penstock::ops {
namespace {

using Json = nlohmann::json;

constexpr std::string_view format = "penstock resume state";
constexpr int version = 1;

std::uint64_t count_in(const Json& value) {
  if (!value.is_number_unsigned())
    throw std::invalid_argument("it is damaged: " + value.dump() + " is not a count");
  return value.get<std::uint64_t>();
}

void require_same(const Identity& saved, const Identity& ours) {
  const auto value_in = [](const Identity& identity, const std::string& key) {
    return identity.contains(key) ? identity.at(key) : "not set";
  };
  Identity all = ours;
  all.insert_range(saved);
  std::string differences;
  for (const auto& [key, value] : all) {
    if (value_in(saved, key) == value_in(ours, key)) continue;
    differences += formatted("{}{} was {} and is now {}", differences.empty() ? "" : "; ", key,
                             value_in(saved, key), value_in(ours, key));
  }
  if (saved != ours)
    throw std::invalid_argument("it is from a run with other data or options: " + differences);
}

// What `extract` makes of a state's JSON.
template <class Extract>
auto read_state(std::string_view text, Extract extract) {
  const Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || json.value("format", Json()) != format)
    throw std::invalid_argument("it is not a Penstock resume state, or is damaged");
  try {
    if (json.at("version") != version) {
      throw std::invalid_argument(formatted("its version is {}, and this release reads version {}",
                                            json["version"].dump(), version));
    }
    return extract(json);
  } catch (const Json::exception& error) {
    throw std::invalid_argument(std::string("it is damaged: ") + error.what());
  }
}

}  // namespace

Identity ResumeState::identity_in(std::string_view text) {
  return read_state(text, [](const Json& json) { return json.at("run").get<Identity>(); });
}

ResumeState ResumeState::parse(std::string_view text, const Identity& identity) {
  require_same(identity_in(text), identity);
  return read_state(text, [](const Json& json) {
    ResumeState state{
        {count_in(json.at("epoch")), count_in(json.at("position")), count_in(json.at("batch"))},
        {}};
    for (const Json& chain : json.at("digest")) state.digest.chains.push_back(count_in(chain));
    return state;
  });
}

std::string ResumeState::text(const Identity& identity) const {
  const nlohmann::ordered_json json{{"format", format},    {"version", version},
                                    {"epoch", next.epoch}, {"position", next.position},
                                    {"batch", next.batch}, {"digest", digest.chains},
                                    {"run", identity}};
  return json.dump() + '\n';
}

}  // namespace penstock::ops
