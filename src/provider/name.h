/* The socket addresses of endpoints that have channels, and the stations that listen there. Calls
 * return 0 or a negative FI_E* code, having told the user why. */
#ifndef RS_PROVIDER_NAME_H
#define RS_PROVIDER_NAME_H

#include "progress/progress.h"
#include "provider/format.h"

/* FI_SOCKADDR where the program has left it open. */
uint32_t rs_name_format(const struct fi_info *info);
/* `call` names the function whose argument it is. */
int rs_name_read(uint32_t format, const void *bytes, size_t size, const char *call,
                 struct rs_place *place);
/* The source address, or without one, any address of the format's family. */
int rs_name_source(const struct fi_info *info, struct rs_place *place);

/* These need the loop's lock. A station, if there is one, has no links but those of strangers. */

/* Replaces it by one that listens at this place. After an error it is as it was. */
int rs_name_move(struct rs_station **station, struct rs_loop *loop, const struct rs_place *place);
void rs_name_drop(struct rs_station **station);

#endif
