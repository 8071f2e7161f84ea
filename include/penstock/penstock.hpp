// All of Penstock but async.hpp and the CUDA backend. Each header opens with its contract.
#pragma once

#include "backend.hpp"
#include "connector.hpp"
#include "data_queue.hpp"
#include "host_backend.hpp"
#include "map_ordered.hpp"
#include "on_ready.hpp"
#include "queue.hpp"
#include "queue_list.hpp"
#include "select.hpp"
#include "status.hpp"
#include "task_group.hpp"
#include "wait.hpp"
#include "wait_post.hpp"
