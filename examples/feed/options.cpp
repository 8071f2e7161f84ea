#include "feed/options.hpp"

#include <CLI/CLI.hpp>
#include <limits>
#include <string_view>

#include "ops/core/text.hpp"
#include "ops/io/files.hpp"

namespace penstock::feed {
namespace {

// Decimal only. Left to itself, CLI11 reads 010 as 8, and a seed of -1 as 2^64 - 1.
template <class Number>
Number number(const std::string& option, std::string_view text, Number least, Number most) {
  const std::optional<Number> value = ops::whole_number<Number>(text);
  if (!value || *value < least || *value > most) {
    throw CLI::ValidationError(
        option, ops::formatted("'{}' is not a whole number from {} to {}", text, least, most));
  }
  return *value;
}

// `value` is a number, or an optional one.
template <class Value>
CLI::Option* add_number(CLI::App& app, const std::string& option, Value& value,
                        const std::string& help, std::uint64_t least = 1,
                        std::uint64_t most = std::numeric_limits<std::uint64_t>::max()) {
  const auto set = [&value, option, least, most](const std::string& text) {
    value = number(option, text, least, most);
  };
  CLI::Option* const added =
      app.add_option_function<std::string>(option, set, help)->type_name("N");
  if constexpr (std::is_integral_v<Value>) added->default_str(std::to_string(value));
  return added;
}

// The first choice is the default.
template <class Enum, class Value>
void add_choice(CLI::App& app, const std::string& option, Value& value,
                const std::vector<std::pair<std::string, Enum>>& choices, const std::string& help) {
  const auto set = [&value, choices](const std::string& text) {
    value = std::ranges::find(choices, text, &std::pair<std::string, Enum>::first)->second;
  };
  app.add_option_function<std::string>(option, set, help)
      ->check(CLI::IsMember(choices))
      ->default_str(choices[0].first);
}

template <class Value, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& option, Value& value, Parse parse,
                        const std::string& help) {
  const auto set = [&value, option, parse](const std::string& text) {
    try {
      value = parse(text);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(option, error.what());
    }
  };
  return app.add_option_function<std::string>(option, set, help);
}

ops::Classes classes_of(const std::vector<std::string>& entries) {
  ops::Classes classes;
  for (const std::string& entry : entries) {
    const std::size_t equals = entry.rfind('=');
    const std::int64_t label = equals == std::string::npos
                                   ? std::ssize(classes)
                                   : number("--classes", entry.substr(equals + 1),
                                            std::numeric_limits<std::int64_t>::min(),
                                            std::numeric_limits<std::int64_t>::max());
    const std::string name = entry.substr(0, equals);
    if (name.empty() || !classes.emplace(name, label).second)
      throw CLI::ValidationError("--classes", "'" + entry + "' has no name, or repeats one");
  }
  return classes;
}

ops::Field field_of(const std::string& entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == entry.size())
    throw CLI::ValidationError("--fields", "'" + entry + "' is not one such as image=jpg");
  return {entry.substr(0, equals), entry.substr(equals + 1)};
}

ops::ImageSize image_size_of(const std::string& text) {
  const auto side = [](std::string_view digits) {
    return number<std::size_t>("--size", digits, 1, std::numeric_limits<std::size_t>::max());
  };
  const std::size_t cross = text.find('x');
  if (cross == std::string::npos) return side(text);
  return {side(text.substr(0, cross)), side(text.substr(cross + 1))};
}

void add_image_options(CLI::App& app, ops::LoaderOptions& loader) {
  using ops::DataType, ops::Interpolation;
  ops::CropOptions& crop = loader.data.crop;
  ops::Normalization& normalization = loader.batch.normalization;
  app.option_defaults()->group("IMAGES");
  add_parsed(app, "--size", loader.data.size, image_size_of, "By default 224, or an IDX file's own")
      ->type_name("SIDE|HEIGHTxWIDTH");
  add_number(app, "--resize", crop.resize, "The short side before the centre crop");
  add_choice<Interpolation>(
      app, "--interpolation", crop.interpolation,
      {{"bilinear", Interpolation::bilinear}, {"bicubic", Interpolation::bicubic}}, "For resizing");
  app.add_flag("--augment", loader.data.augment, "Crop and mirror at random, not at the centre");
  app.add_option("--crop-scale", crop.crop_scale,
                 "A random crop's share of the area; by default 0.08,1")
      ->type_name("LEAST,MOST")
      ->delimiter(',');
  app.add_option("--flip", crop.flip, "The share that --augment mirrors; by default 0.5");
  app.add_flag("--normalize", loader.batch.normalize, "Deliver floats in [0, 1], channels first");
  for (const auto& [name, values, help] :
       {std::tuple("--mean", &normalization.mean, "What --normalize then subtracts"),
        std::tuple("--std", &normalization.deviation, "What it then divides by")}) {
    app.add_option(name, *values, help)
        ->type_name("X|R,G,B")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->take_all();
  }
  add_choice<DataType>(app, "--dtype", normalization.type,
                       {{"float32", DataType::float32},
                        {"float16", DataType::float16},
                        {"bfloat16", DataType::bfloat16}},
                       "What --normalize delivers");
}

// A launcher gives every rank the same command line, so their files are told apart here.
void find_shard(Options& options) {
  const std::optional<ops::Shard> found = ops::Shard::from_environment();
  if (!found)
    options.notices.emplace_back(
        "--shard auto found no torchrun, mpirun or Slurm: taking every row");
  options.loader.shard = found.value_or(ops::Shard());
  if (options.loader.shard.world == 1) return;
  options.files_are_per_rank = true;
  for (std::optional<std::string>* const file :
       {&options.state, &options.trace, &options.preview}) {
    if (!*file) continue;
    std::filesystem::path path = **file;
    *file =
        path.replace_extension(ops::formatted(".rank{}{}", found->rank, path.extension().string()))
            .string();
  }
}

}  // namespace

std::optional<Options> parse_options(int argc, const char* const* argv) {
  constexpr std::size_t most_workers = 1024;
  constexpr std::size_t most_prefetch = 1024;
  Options options;
  ops::LoaderOptions& loader = options.loader;
  std::optional<std::string> path;
  std::vector<std::string> classes;
  std::vector<std::string> fields;
  std::optional<std::string> shard;
  auto shard_mode = ops::Shard::Mode::exact;
  ops::CachePlace cache;
  bool in_order = false;

  CLI::App app("Feeds a data set through workers, batches and a DataQueue, and reports the speed.",
               "penstock-feed");
  app.set_version_flag("--version", PENSTOCK_VERSION);
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.add_option(
      "PATH", path,
      "A folder, tar, zip or CSV list of images; IDX files; or a folder or pattern of WebDataset "
      "shards. Without it, generated images");

  app.option_defaults()->group("DATA");
  add_choice<ops::Split>(
      app, "--split", loader.data.split,
      {{"train", ops::Split::train}, {"test", ops::Split::test}, {"val", ops::Split::val}},
      "Which folder of train/, val/ and test/, or which pair of IDX files");
  app.add_option("--classes", classes, "Only these subfolders, with these labels or in this order")
      ->type_name("NAME[=LABEL],...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->take_all();
  add_choice<ops::OnError>(app, "--on-error", loader.run.on_error,
                           {{"fail", ops::OnError::fail}, {"skip", ops::OnError::skip}},
                           "What a bad file does");
  app.add_option("--fields", fields,
                 "The columns of shards, or which of a CSV list are image and label")
      ->type_name("NAME=EXTENSION|COLUMN,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->take_all();
  add_image_options(app, loader);

  app.option_defaults()->group("ORDER");
  add_number(app, "--batch", loader.batch.size, "Rows in a batch");
  app.add_flag("--drop-last", loader.batch.drop_last,
               "Leave out each epoch's last batch if it is short");
  add_number(app, "--seed", loader.seed, "Decides the shuffle and the crops", 0);
  app.add_flag("--no-shuffle", in_order, "Keep the data set's order");
  app.add_option("--shard", shard, "This process's part; auto asks torchrun, mpirun or Slurm")
      ->type_name("RANK/WORLD|auto");
  using Mode = ops::Shard::Mode;
  add_choice<Mode>(app, "--shard-mode", shard_mode,
                   {{"exact", Mode::exact}, {"pad", Mode::pad}, {"drop", Mode::drop}},
                   "Whether rows are repeated or left out to make equal shards");

  app.option_defaults()->group("RUN");
  add_number(app, "--epochs", loader.run.epochs, "Passes over the data");
  add_number(app, "--workers", loader.run.workers, "Loading threads; by default, as many as help",
             1, most_workers);
  add_number(app, "--prefetch", loader.run.prefetch, "Batches made ahead; by default a few", 1,
             most_prefetch);
  add_parsed(app, "--device", options.device, ops::DeviceName::parse,
             "Where batches go: cpu, cuda or cuda:N")
      ->default_str("cpu");
  app.add_option("--state", options.state, "Go on from this file, and save to it after each batch")
      ->type_name("FILE");
  add_number(app, "--stop-after", options.stop_after, "Stop after this many batches");

  app.option_defaults()->group("CACHE");
  CLI::Option* const cache_option =
      app.add_option("--cache", cache.where, "Decode each image once, and keep it here")
          ->type_name("memory|DIR|valkey://HOST:PORT");
  add_parsed(
      app, "--cache-size", cache.budget, ops::CachePlace::parse_budget,
      "What it may hold, such as 500M or 1.5GiB; memory spills beyond it, by default at 1GiB")
      ->type_name("SIZE");
  app.add_flag("--list-caches", options.list_caches, "List the caches there, and stop")
      ->needs(cache_option);
  app.add_option("--remove-cache", options.remove_cache, "Remove the one with this key, and stop")
      ->type_name("KEY")
      ->needs(cache_option);

  app.option_defaults()->group("OUTPUT");
  app.add_flag("--digest", options.digest, "Hash every byte and label that each epoch delivers");
  app.add_flag("--json", options.json, "Print one JSON object for each epoch");
  app.add_flag("--report", options.report, "Name the bottleneck at the end");
  app.add_option("--trace", options.trace, "Write a timeline for Perfetto")->type_name("FILE");
  app.add_option("--preview", options.preview, "Write the first batch as a contact sheet")
      ->type_name("FILE.png");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ExtrasError&) {
    throw std::invalid_argument("'" + app.remaining().front() + "' is not expected; try --help");
  }
  for (std::optional<std::string>* const file :
       {&options.state, &options.trace, &options.preview}) {
    if (*file) *file = ops::expand_home(**file).string();
  }
  loader.data.path = path;
  loader.data.classes = classes_of(classes);
  for (const std::string& entry : fields) loader.data.fields.push_back(field_of(entry));
  if (loader.run.workers) loader.data.build_workers = *loader.run.workers;
  if (*cache_option || cache.budget) loader.data.cache = cache;
  loader.shuffle = !in_order;
  if (shard == "auto") {
    find_shard(options);
  } else if (shard) {
    loader.shard = ops::Shard::parse(*shard);
  }
  loader.shard.mode = shard_mode;
  return options;
}

}  // namespace penstock::feed
