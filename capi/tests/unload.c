/* A thread loads LIBRARY, uses a pool, destroys it, unloads the library, and ends. */

#define _POSIX_C_SOURCE 200809L
#undef NDEBUG

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "ctlpool.h"

#define LOAD(name)                          \
    __typeof__(ctlpool_##name) *name;       \
    *(void **)&name = dlsym(library, "ctlpool_" #name); \
    assert(name)

static void linger(void *unused) {
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, unused); /* So that destroy has to wait. */
}

static void *use_and_unload(void *unused) {
    void *library = dlopen(LIBRARY, RTLD_NOW);
    assert(library);
    LOAD(config_default);
    LOAD(create);
    LOAD(execute);
    LOAD(destroy);

    ctlpool_config_t config = config_default();
    ctlpool_t *pool;
    assert(create(&config, &pool) == CTLPOOL_OK && !dlerror());
    assert(execute(pool, linger, NULL, NULL) == CTLPOOL_OK);
    assert(destroy(pool) == CTLPOOL_OK);
    assert(dlclose(library) == 0);
    return unused;
}

int main(void) {
    for (int round = 0; round < 2; round++) {
        pthread_t thread;
        assert(pthread_create(&thread, NULL, use_and_unload, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    return EXIT_SUCCESS;
}
