// A result's shape is known while its value has not even begun.
#include <algorithm>
#include <print>

#include "ops/stub/executor.hpp"

using namespace penstock::ops;

int main() {
  StubPromise input(ResultType::tensor());
  Executor executor;
  const Stub repeated = executor.submit({
      .result = ResultType::tensor(),
      .inputs = {input.stub()},
      .infer = [](auto inputs) { return Description::tensor(inputs[0].type, {3}); },
      .compute =
          [](std::span<const Value> inputs) {
            Tensor out(DataType::int32, {3});
            std::ranges::fill(out.mutable_values<int>(), inputs[0].tensor().values<int>()[0]);
            return out;
          },
  });

  input.set_description(Description::tensor(DataType::int32, {}));
  std::println("{}", as<TensorNode>(repeated).shape()[0]);  // 3
  input.set_value(Tensor::scalar(7));
  std::println("{}", as<TensorNode>(repeated).tensor().values<int>()[2]);  // 7
}
