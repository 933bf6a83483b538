//go:build linux

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
)

// ErrStatic says that this build has neither cgo nor purego.
var ErrStatic = errors.New("this program was built without cgo")

var libc struct{ malloc, free, setenv function }

var ibv struct {
	getDevices, freeDevices                         function
	openDevice, closeDevice, queryDevice, queryPort function
	queryGID                                        function
	getAsyncEvent, ackAsyncEvent                    function
	allocPD, deallocPD, regMR, deregMR              function
	createChannel, destroyChannel                   function
	createCQ, resizeCQ, destroyCQ                   function
	getCQEvent, ackCQEvents                         function
	createSRQ, modifySRQ, destroySRQ                function
	createQP, modifyQP, queryQP, destroyQP          function
	postByCommand                                   function // private to rdma-core, so it may be 0
	statusText                                      function
	queryGIDTable                                   function // 0 before rdma-core 32
	dataInOrder                                     function // 0 before rdma-core 35
	regMRWithOptions                                function // 0 before rdma-core 28
}

var rdma struct {
	createChannel, destroyChannel, getEvent, ackEvent function
	createID, destroyID, bind, listen                 function
	resolveAddress, resolveRoute, initQPAttr          function
	connect, accept, reject, establish                function
	getDevices, freeDevices                           function
	notify, disconnect, setOption, migrateID          function
}

var loading struct {
	sync.Mutex
	done bool
}

// Load loads the libraries, for good. It must succeed before any other call, and
// may be tried again.
func Load() error {
	loading.Lock()
	defer loading.Unlock()
	if loading.done {
		return nil
	}
	if err := loadVerbs(); err != nil {
		return err
	}
	if err := loadConnectionManager(); err != nil {
		return err
	}
	if err := cmp.Or(keepDataOutOfCompletions(), respectHugePages()); err != nil {
		return err
	}
	loading.done = true
	return nil
}

// keepDataOutOfCompletions turns off mlx5's scatter to CQE. With it, a small message stays in
// its completion, and a later poll copies it out without checking the key. That could write to
// memory that was deregistered meanwhile.
func keepDataOutOfCompletions() error { return setDefault("MLX5_SCATTER_TO_CQE", "0") }

// respectHugePages matters only with RDMAV_FORK_SAFE. The library then keeps a region's pages
// from children, which the kernel refuses for a part of a huge page unless it is rounded out.
func respectHugePages() error { return setDefault("RDMAV_HUGEPAGES_SAFE", "1") }

// setDefault sets a variable unless the user has. It goes only into C's copy of the
// environment, since children of os/exec inherit Go's.
func setDefault(name, value string) error {
	const overwrite = 0
	return libc.setenv.try([]byte(name+"\x00"), []byte(value+"\x00"), overwrite)
}

func loadVerbs() error {
	const name = "libibverbs.so.1"
	lookup, err := openLibrary(name)
	if err != nil {
		return err
	}
	ibv.queryGIDTable = lookup("_ibv_query_gid_table")
	ibv.dataInOrder = lookup("ibv_query_qp_data_in_order")
	ibv.postByCommand = lookup("ibv_cmd_post_send")
	ibv.regMRWithOptions = lookup("ibv_reg_mr_iova2")
	return resolve(name, lookup, map[string]*function{
		"malloc":                   &libc.malloc,
		"free":                     &libc.free,
		"setenv":                   &libc.setenv,
		"ibv_get_device_list":      &ibv.getDevices,
		"ibv_free_device_list":     &ibv.freeDevices,
		"ibv_open_device":          &ibv.openDevice,
		"ibv_close_device":         &ibv.closeDevice,
		"ibv_query_device":         &ibv.queryDevice,
		"ibv_query_gid":            &ibv.queryGID,
		"ibv_query_port":           &ibv.queryPort,
		"ibv_get_async_event":      &ibv.getAsyncEvent,
		"ibv_ack_async_event":      &ibv.ackAsyncEvent,
		"ibv_alloc_pd":             &ibv.allocPD,
		"ibv_dealloc_pd":           &ibv.deallocPD,
		"ibv_reg_mr":               &ibv.regMR,
		"ibv_dereg_mr":             &ibv.deregMR,
		"ibv_create_comp_channel":  &ibv.createChannel,
		"ibv_destroy_comp_channel": &ibv.destroyChannel,
		"ibv_create_cq":            &ibv.createCQ,
		"ibv_resize_cq":            &ibv.resizeCQ,
		"ibv_destroy_cq":           &ibv.destroyCQ,
		"ibv_get_cq_event":         &ibv.getCQEvent,
		"ibv_ack_cq_events":        &ibv.ackCQEvents,
		"ibv_create_srq":           &ibv.createSRQ,
		"ibv_modify_srq":           &ibv.modifySRQ,
		"ibv_destroy_srq":          &ibv.destroySRQ,
		"ibv_create_qp":            &ibv.createQP,
		"ibv_modify_qp":            &ibv.modifyQP,
		"ibv_query_qp":             &ibv.queryQP,
		"ibv_destroy_qp":           &ibv.destroyQP,
		"ibv_wc_status_str":        &ibv.statusText,
	})
}

func loadConnectionManager() error {
	const name = "librdmacm.so.1"
	lookup, err := openLibrary(name)
	if err != nil {
		return err
	}
	return resolve(name, lookup, map[string]*function{
		"rdma_create_event_channel":  &rdma.createChannel,
		"rdma_destroy_event_channel": &rdma.destroyChannel,
		"rdma_get_cm_event":          &rdma.getEvent,
		"rdma_ack_cm_event":          &rdma.ackEvent,
		"rdma_create_id":             &rdma.createID,
		"rdma_destroy_id":            &rdma.destroyID,
		"rdma_bind_addr":             &rdma.bind,
		"rdma_listen":                &rdma.listen,
		"rdma_resolve_addr":          &rdma.resolveAddress,
		"rdma_resolve_route":         &rdma.resolveRoute,
		"rdma_init_qp_attr":          &rdma.initQPAttr,
		"rdma_connect":               &rdma.connect,
		"rdma_accept":                &rdma.accept,
		"rdma_reject":                &rdma.reject,
		"rdma_establish":             &rdma.establish,
		"rdma_get_devices":           &rdma.getDevices,
		"rdma_free_devices":          &rdma.freeDevices,
		"rdma_notify":                &rdma.notify,
		"rdma_disconnect":            &rdma.disconnect,
		"rdma_set_option":            &rdma.setOption,
		"rdma_migrate_id":            &rdma.migrateID,
	})
}

func resolve(library string, lookup func(string) function, symbols map[string]*function) error {
	for symbol, f := range symbols {
		if *f = lookup(symbol); *f == 0 {
			return fmt.Errorf("%s is too old to have %s", library, symbol)
		}
	}
	return nil
}
