/* ctlpool: a thread pool for C and C++.
 *
 * Any thread may call any function, and so may a task. Every function returns CTLPOOL_NULL_POINTER
 * for a null pointer that it needs, and CTLPOOL_FORKED for a pool of the parent process. None is a
 * cancellation point. */

#ifndef CTLPOOL_H
#define CTLPOOL_H

/* cbindgen writes this file. To update it: UPDATE_HEADER=1 cargo test -p ctlpool-capi */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * A `queue_capacity` that slows submitters down at 65536 waiting tasks, and gives way when no room comes.
 */
#define CTLPOOL_ELASTIC (SIZE_MAX - 1)

/**
 * The version of this header. `ctlpool_version` gives that of the library.
 */
#define CTLPOOL_VERSION_MAJOR 0

/**
 * See `CTLPOOL_VERSION_MAJOR`.
 */
#define CTLPOOL_VERSION_MINOR 1

/**
 * See `CTLPOOL_VERSION_MAJOR`.
 */
#define CTLPOOL_VERSION_PATCH 0

/**
 * The same as one number, which grows with each release.
 */
#define CTLPOOL_VERSION (((CTLPOOL_VERSION_MAJOR * 1000000) + (CTLPOOL_VERSION_MINOR * 1000)) + CTLPOOL_VERSION_PATCH)

/**
 * A timeout that never runs out.
 */
#define CTLPOOL_FOREVER UINT64_MAX

/**
 * How a call ended. `ctlpool_strerror` describes it.
 */
typedef enum ctlpool_status_t {
  /**
   * It succeeded.
   */
  CTLPOOL_OK = 0,
  /**
   * A pointer that it needs is null.
   */
  CTLPOOL_NULL_POINTER = 1,
  /**
   * `max_threads` is 0, below `core_threads`, or above 536870911.
   */
  CTLPOOL_INVALID_SIZES = 2,
  /**
   * `policy` is not a `ctlpool_policy_t`.
   */
  CTLPOOL_INVALID_POLICY = 3,
  /**
   * The queue is full, and the pool cannot grow.
   */
  CTLPOOL_SATURATED = 4,
  /**
   * The pool is shut down.
   */
  CTLPOOL_SHUT_DOWN = 5,
  /**
   * The pool has no thread, and the system would not start one.
   */
  CTLPOOL_SPAWN_FAILED = 6,
  /**
   * The time ran out.
   */
  CTLPOOL_TIMED_OUT = 7,
  /**
   * A task or a thread of the pool would wait for itself.
   */
  CTLPOOL_INSIDE_TASK = 8,
  /**
   * A bug in the library, which has printed a message.
   */
  CTLPOOL_INTERNAL_ERROR = 9,
  /**
   * There is no memory to queue the task.
   */
  CTLPOOL_OUT_OF_MEMORY = 10,
  /**
   * The pool was in use before a `fork`, and this is the child.
   */
  CTLPOOL_FORKED = 11,
  /**
   * `reserved` is not zero: the settings are of a later version, or were not initialised.
   */
  CTLPOOL_UNKNOWN_SETTING = 12,
} ctlpool_status_t;

/**
 * Where a pool is in its life. It only moves forward.
 */
typedef enum ctlpool_state_t {
  /**
   * It accepts tasks.
   */
  CTLPOOL_RUNNING = 0,
  /**
   * It refuses tasks from outside, and runs those that are queued.
   */
  CTLPOOL_SHUTTING_DOWN = 1,
  /**
   * It refuses tasks, and only those that are running go on.
   */
  CTLPOOL_STOPPING = 2,
  /**
   * Its last task has ended.
   */
  CTLPOOL_TERMINATED = 3,
} ctlpool_state_t;

/**
 * What `ctlpool_execute` does when the queue is full and the pool cannot grow.
 */
typedef enum ctlpool_policy_t {
  /**
   * It waits for room.
   */
  CTLPOOL_BLOCK = 0,
  /**
   * It returns `CTLPOOL_SATURATED`.
   */
  CTLPOOL_REFUSE = 1,
  /**
   * It discards the oldest waiting task; with none, as `CTLPOOL_REFUSE`.
   */
  CTLPOOL_DISCARD_OLDEST = 2,
} ctlpool_policy_t;

/**
 * A pool, from `ctlpool_create`.
 */
typedef struct ctlpool_t ctlpool_t;

/**
 * A task, a hook, or what releases the argument of a task that will never run.
 */
typedef void (*ctlpool_callback_t)(void *argument);

/**
 * How a pool behaves. Start from `ctlpool_config_default()`.
 */
typedef struct ctlpool_config_t {
  /**
   * How many threads stay when idle.
   */
  size_t core_threads;
  /**
   * How many threads there may be.
   */
  size_t max_threads;
  /**
   * How many tasks may wait: 0 for a direct handoff, `SIZE_MAX` for no bound, or `CTLPOOL_ELASTIC`.
   */
  size_t queue_capacity;
  /**
   * How long a surplus thread stays idle.
   */
  uint64_t keep_alive_ms;
  /**
   * The bytes of stack for each thread, or 0 for 2 MiB.
   */
  size_t stack_size;
  /**
   * A `ctlpool_policy_t`.
   */
  int policy;
  /**
   * Whether the pool grows to `max_threads` before it queues, rather than once the queue is full.
   * An elastic pool always does.
   */
  bool threads_first;
  /**
   * Whether idle core threads leave too.
   */
  bool core_timeout;
  /**
   * The name of each thread, or null for "ctlpool". It is copied. Linux shows its first 15 bytes.
   */
  const char *thread_name;
  /**
   * Called on each new thread before its first task, unless it is null.
   */
  ctlpool_callback_t on_thread_start;
  /**
   * Called on each thread after its last task, unless it is null.
   */
  ctlpool_callback_t on_thread_stop;
  /**
   * The argument of both hooks.
   */
  void *hook_argument;
  /**
   * Zero. Later settings take this space, so that the struct keeps its size.
   */
  uint64_t reserved[16];
} ctlpool_config_t;

/**
 * A pool at one instant.
 */
typedef struct ctlpool_stats_t {
  /**
   * Threads, with those that are starting.
   */
  size_t threads;
  /**
   * Threads for which there is no task.
   */
  size_t idle;
  /**
   * Tasks for which there is no thread.
   */
  size_t queued;
  /**
   * Tasks that have run.
   */
  uint64_t completed;
  /**
   * Where the pool is in its life.
   */
  enum ctlpool_state_t state;
} ctlpool_stats_t;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The `CTLPOOL_VERSION` that the library was built with.
 */
uint32_t ctlpool_version(void);

/**
 * The settings to start from: a thread for each processor, `CTLPOOL_ELASTIC` and `CTLPOOL_BLOCK`.
 */
struct ctlpool_config_t ctlpool_config_default(void);

/**
 * Makes a pool and stores it in `*pool`, or stores null. Threads start on demand.
 *
 * Errors: `CTLPOOL_INVALID_SIZES`, `CTLPOOL_INVALID_POLICY`, `CTLPOOL_UNKNOWN_SETTING`.
 *
 * # Safety
 *
 * Each pointer is null or valid. The hooks may be called on several threads at once, and they return.
 */
enum ctlpool_status_t ctlpool_create(const struct ctlpool_config_t *config,
                                     struct ctlpool_t **pool);

/**
 * Has `run(argument)` called on a worker.
 *
 * After `CTLPOOL_OK` the pool calls exactly one of `run` and `discard`, once: `discard` if
 * `ctlpool_shutdown_now` or `CTLPOOL_DISCARD_OLDEST` removes the task. `discard` and `argument` may
 * be null. After an error it calls neither, and `argument` is still yours.
 *
 * Errors: `CTLPOOL_SATURATED`, `CTLPOOL_SHUT_DOWN`, `CTLPOOL_SPAWN_FAILED`, `CTLPOOL_OUT_OF_MEMORY`.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed. Both functions may be called with `argument` on any thread,
 * and they return: no exception, `longjmp` or `pthread_exit` leaves them.
 */
enum ctlpool_status_t ctlpool_execute(struct ctlpool_t *pool,
                                      ctlpool_callback_t run,
                                      void *argument,
                                      ctlpool_callback_t discard);

/**
 * As `ctlpool_execute`, but never waits or discards: a full pool answers `CTLPOOL_SATURATED`.
 *
 * # Safety
 *
 * As for `ctlpool_execute`.
 */
enum ctlpool_status_t ctlpool_try_execute(struct ctlpool_t *pool,
                                          ctlpool_callback_t run,
                                          void *argument,
                                          ctlpool_callback_t discard);

/**
 * As `ctlpool_execute`, but waits for room whatever the policy, for at most `timeout_ms`, which may be
 * `CTLPOOL_FOREVER`. A pool that stays full answers `CTLPOOL_TIMED_OUT`.
 *
 * # Safety
 *
 * As for `ctlpool_execute`.
 */
enum ctlpool_status_t ctlpool_execute_timeout(struct ctlpool_t *pool,
                                              ctlpool_callback_t run,
                                              void *argument,
                                              ctlpool_callback_t discard,
                                              uint64_t timeout_ms);

/**
 * Starts the core threads that have not started yet.
 *
 * Errors: `CTLPOOL_SHUT_DOWN`, `CTLPOOL_SPAWN_FAILED`.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed.
 */
enum ctlpool_status_t ctlpool_prestart(struct ctlpool_t *pool);

/**
 * Waits until no task is queued or running, for at most `timeout_ms`, which may be `CTLPOOL_FOREVER`.
 *
 * Errors: `CTLPOOL_TIMED_OUT`, `CTLPOOL_INSIDE_TASK`.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed.
 */
enum ctlpool_status_t ctlpool_wait_idle(struct ctlpool_t *pool,
                                        uint64_t timeout_ms);

/**
 * Changes the numbers of threads. Surplus threads leave once they are idle.
 *
 * Errors: `CTLPOOL_INVALID_SIZES`, which leaves the pool as it was.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed.
 */
enum ctlpool_status_t ctlpool_resize(struct ctlpool_t *pool,
                                     size_t core_threads,
                                     size_t max_threads);

/**
 * Stores the pool's numbers, all from one instant, in `*stats`.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed, and `stats` is null or valid.
 */
enum ctlpool_status_t ctlpool_stats(const struct ctlpool_t *pool, struct ctlpool_stats_t *stats);

/**
 * Refuses new tasks, also from the pool's own. The queued ones still run. It does not wait.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed.
 */
enum ctlpool_status_t ctlpool_shutdown(struct ctlpool_t *pool);

/**
 * Refuses new tasks, and discards the queued ones on this thread, oldest first. It stores their
 * number in `*discarded`, unless that is null. Running tasks go on, and it does not wait for them.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed, and `discarded` is null or valid.
 */
enum ctlpool_status_t ctlpool_shutdown_now(struct ctlpool_t *pool, size_t *discarded);

/**
 * Waits until the pool is shut down and its last task has ended, for at most `timeout_ms`, which
 * may be `CTLPOOL_FOREVER`.
 *
 * Errors: `CTLPOOL_TIMED_OUT`, `CTLPOOL_INSIDE_TASK`.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed.
 */
enum ctlpool_status_t ctlpool_await_termination(struct ctlpool_t *pool, uint64_t timeout_ms);

/**
 * Runs the queued tasks and all that they submit, waits for the end of the threads, and frees the pool.
 * In the child of a `fork` it only gives the pool up.
 *
 * Errors: `CTLPOOL_INSIDE_TASK`, which leaves the pool as it was.
 *
 * # Safety
 *
 * `pool` is null or not yet destroyed. From now on only its own tasks begin calls on it. A call
 * that another thread is known to be inside, such as the shutdown that was awaited, may go on.
 */
enum ctlpool_status_t ctlpool_destroy(struct ctlpool_t *pool);

/**
 * Describes a `ctlpool_status_t`, in a string that lasts for ever.
 */
const char *ctlpool_strerror(int status);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* CTLPOOL_H */
