package ibv

const noDeviceRemedy = "load the card's driver, or add a software device with `rdma link add rxe0 type rxe netdev INTERFACE`"
