#include "ops/pipeline/run_options.hpp"

#include <iostream>

namespace penstock::ops {

void print_skip(const std::string& reason) { std::cerr << "penstock: skipped " + reason + '\n'; }

}  // namespace penstock::ops
