/* A planted fault. Only the library touches the freed pool, so ci/c sees whether the sanitizer
 * reaches into it. */

#include "ctlpool.h"

int main(void) {
    ctlpool_config_t config = ctlpool_config_default();
    ctlpool_t *pool;
    ctlpool_create(&config, &pool);
    ctlpool_destroy(pool);
    ctlpool_shutdown(pool);
    return 0;
}
