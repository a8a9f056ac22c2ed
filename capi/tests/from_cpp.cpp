// The header from C++, with a closure as the task.

#include <cstdlib>
#include <functional>
#include <memory>

#include "ctlpool.h"

using Closure = std::function<void()>;

static ctlpool_status_t submit(ctlpool_t *pool, Closure closure) {
    auto owned = std::make_unique<Closure>(std::move(closure));
    auto run = [](void *it) noexcept { (*std::unique_ptr<Closure>(static_cast<Closure *>(it)))(); };
    auto discard = [](void *it) noexcept { delete static_cast<Closure *>(it); };
    ctlpool_status_t status = ctlpool_execute(pool, run, owned.get(), discard);
    if (status == CTLPOOL_OK) owned.release();
    return status;
}

int main() {
    ctlpool_config_t config = ctlpool_config_default();
    ctlpool_t *pool;
    int answer = 0;
    bool worked = ctlpool_create(&config, &pool) == CTLPOOL_OK &&
                  submit(pool, [&] { answer = 42; }) == CTLPOOL_OK &&
                  ctlpool_destroy(pool) == CTLPOOL_OK;
    return worked && answer == 42 ? EXIT_SUCCESS : EXIT_FAILURE;
}
