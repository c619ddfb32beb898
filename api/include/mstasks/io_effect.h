/** @file
 * Effects that accept, receive and send. <mstasks.h> does not include this header.
 *
 * One that finds its socket ready completes inline, but now and then goes through a worker, so that
 * a socket that is always ready starves nobody. One that has to wait holds no stack and completes
 * on a worker of `runtime`; NULL is looked up at each start. A stop request, or the destruction of
 * that runtime, stops it, unless it has taken bytes or a connection. Its errors are those of the
 * call in <mstasks/socket.h> that it stands for, or of ms_schedule(). The socket must exist at each
 * start, and the buffer must last until the completion. */
#ifndef MS_IO_EFFECT_H
#define MS_IO_EFFECT_H

#include <mstasks/effect.h>
#include <mstasks/socket.h>

MS_BEGIN_DECLS

/** As ms_accept(). It gives the new ms_socket as `pointer`, which whatever follows must destroy. */
ms_value_effect ms_io_accept(ms_runtime *runtime, ms_socket *listener);

/** As ms_recv(). It gives the number of bytes as `integer`, or fails with MS_END_OF_STREAM. */
ms_value_effect ms_io_recv(ms_runtime *runtime, ms_socket *socket, void *buffer, size_t size);

/** As ms_send_all(). It gives `size` as `integer`. It looks for a stop request before each write,
 * so a stop or an error may come after a part has gone out. It allocates nothing. */
ms_value_effect ms_io_send_all(ms_runtime *runtime, ms_socket *socket, const void *buffer,
                               size_t size);

MS_END_DECLS
#endif
