/* Keys and hostile neighbours, as a libfabric program meets them. */
#include <stdlib.h>

#include "support/support.h"

int main(int argc, char **argv)
{
    if (!getenv("TESTHOSTS"))
        FAIL("endpoints listen on the host's interfaces: start this suite in tests/rigs/testhosts");
    return runner_main(argc, argv, NULL);
}
