/* The provider's entry point, and what all of its objects share. */
#ifndef RS_FRONT_OFI_PROVIDER_H
#define RS_FRONT_OFI_PROVIDER_H

#include <rdma/providers/fi_prov.h>

#include "base/config/settings.h"

/* Of the provider, and also of its one fabric and its one domain. */
#define RS_PROVIDER_NAME "ripstop"

struct fi_provider *fi_prov_ini(void);

/* Reads the settings from the environment. False on a bad one, which the user is told once. */
bool rs_provider_settings(struct rs_settings *settings);

#endif
