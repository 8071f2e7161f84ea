// Each adds the contests of one file.
#pragma once

namespace penstock::bench {

void add_queue_contests();
void add_shared_end_contests();
void add_select_contests();
void add_async_contests();
void add_spsc_contests();
void add_bulk_contests();
void add_waiting_contests();
void add_connector_contests();
void add_wait_post_contests();
void add_data_queue_contests();
void add_feed_contests();
void add_stub_contests();

}  // namespace penstock::bench
